#!/usr/bin/env bats
# Known leaks, --on-leak, and the run's options as the defaults of its spans.
# shellcheck disable=SC2016,SC2154 # the commands are for an inner shell; bats sets stderr
load helpers
load agent
load sudo

OLD=(direct loop helper log_a log_b thread clean)
# A span that waited for a known leak would outlast the test.
NO_WAIT=(--settle 1h)

# build FOLDER BLANK_LINES: a checkout of the suite.
build() {
	mkdir "$1"
	{
		head -c "$2" /dev/zero | tr '\0' '\n'
		cat "$ROOT/tests/workloads/known/suite.c"
	} >"$1/suite.c"
	cc -std=gnu23 -g -I"$ROOT/user/lib" -o "$1/suite" "$1/suite.c" "$BUILD/lib/libbursar.a" -pthread
}

setup_file() {
	SUITE=$BATS_FILE_TMPDIR/main/suite MOVED=$BATS_FILE_TMPDIR/elsewhere/suite
	build "${SUITE%/*}" 0
	build "${MOVED%/*}" 7
	export SUITE MOVED
}

setup() {
	set_up
	fence
}

teardown() {
	clean_up_agent
}

# adopt OPTION... -- COMMAND...: writes known.txt from one run.
adopt() {
	account --on-leak warn --settle 0 "$@"
	expect_status 0
	"$BURSAR" known "$REPORT" >known.txt
}

expect_entries() {
	diff <(grep -v '^#' "${FILE:-known.txt}") <(printf '%s\n' "$@")
}

suite_entries() {
	printf '%s\n' '1 suite | device | open_null (suite.c) | test_helper (suite.c)' \
		'1 suite | device | shared_log (suite.c) | test_log_a (suite.c)' \
		'1 suite | device | test_direct (suite.c) | run (suite.c)' \
		'1 suite | device | test_loop (suite.c) | run (suite.c)' \
		'1 suite | thread | test_thread (suite.c) | run (suite.c)'
}

expect_failed() {
	expect "[.spans[] | select(.verdict != \"ok\") | .name] | join(\" \") == \"$*\""
}

@test "known leaks pass after lines have moved, in another checkout and another order" {
	adopt --leaks -- "$SUITE" "${OLD[@]}"
	expect_entries "$(suite_entries)"
	LOOPS=9 account --leaks --known known.txt "${NO_WAIT[@]}" -- "$MOVED" thread log_a helper loop direct
	expect_ok '.known == [{file: "known.txt", entries: 5, unseen: []}]' \
		'.leaks | .fds == [] and (.known.fds | length) == 12' \
		'.spans[3].leaks | .fds == [] and (.known.fds | length) == 9'
	"$BURSAR" known "$REPORT" | cmp - known.txt
	account --leaks --known known.txt --settle 0 -- "$MOVED" clean thread log_b log_a helper loop direct
	expect_ok '.known[0].unseen == []'
}

@test "a new leak fails its own span alone, and a mended one is listed for removal" {
	suite_entries >known.txt
	SECOND=1 account --known known.txt --settle 0 -- "$SUITE" helper new new_caller direct log_a thread
	expect_status 123
	expect_failed new new_caller direct
	expect_text "$output" 'helper passed' 'new FAILED' 'new_caller FAILED'
	expect_text "$stderr" 'more than this known entry allows: 1 suite | device | test_direct' \
		'remove it from known.txt' '- 1 suite | device | test_loop (suite.c) | run (suite.c)'
	expect '.known[0].unseen | length == 1'
}

@test "a new caller that comes before the known one fails the run, under its own name" {
	suite_entries >known.txt
	account --known known.txt --settle 0 -- sh -c '"$0" new_caller helper && "$1" say tally' \
		"$SUITE" "$WORKLOADS/talker"
	expect_status 123
	expect_failed new_caller
	expect '.spans[0].leaks.fds[0] | calls("test_new_caller")'
	expect_text "$output" 'ok unseen=4 leaked=1 text=' test_new_caller
}

@test "a tally counts each such span once, however often it is asked, and describes the first 100" {
	local many
	suite_entries >known.txt
	mapfile -t many < <(yes new_caller | head -n 103)
	account --known known.txt --settle 0 -- sh -c 'talker=$1; shift
		"$0" new_caller && "$talker" say tally && "$0" "$@" helper helper && "$talker" say tally tally' \
		"$SUITE" "$WORKLOADS/talker" "${many[@]}"
	expect_status 123
	expect '[.spans[].verdict] == ["ok"] + [range(103) | "leak"] + ["ok", "ok"]'
	[[ $(grep -o ' leaked=[0-9]*' <<<"$output" | xargs) == 'leaked=0 leaked=103 leaked=103' ]] ||
		fail "$output"
	[[ ${lines[-1]} == "${lines[-2]}" ]]
	(($(grep -o 'passed.\{1,3\}as' <<<"${lines[-1]}" | wc -l) == 100)) || fail "${lines[-1]}"
}

@test "leaks with no origin go by their program and name: a shell, a stripped program, a leftover" {
	strip -o stripped "$SUITE"
	cat >job.sh <<-'END'
		exec 5>app.log 6>"$(mktemp -p . "cache.$RANDOM.XXXXXX1")" 7>"${EXTRA:-/dev/null}"
		[[ $EXTRA ]] || exec 7>&-
		./stripped leaks=none direct
		"$1" mark "$2" sleep 60000 >/dev/null 2>&1 5>&- 6>&- 7>&- &
		until [[ -e $2 ]]; do sleep 0.01; done
	END
	adopt --leaks -- bash job.sh "$ACT" first
	expect_entries '1 bash job.sh | file app.log' '1 bash job.sh | file cache.*' \
		'1 bash | process act' '1 stripped | device null'
	account --leaks --known known.txt "${NO_WAIT[@]}" -- bash job.sh "$ACT" second
	expect_ok '.known[0].unseen == []'
	EXTRA=new.log SECOND=1 account --leaks --known known.txt "${NO_WAIT[@]}" -- bash job.sh "$ACT" third
	expect_status 123
	expect '[.leaks.fds[].path | sub(".*/"; "")] | sort == ["new.log", "null", "null"]' '.leaks.procs == []'
}

@test "under warn leaks are shown and fail nothing, and only the first spans wait for them" {
	local tests
	read -ra tests <<<"$(printf 'direct %.0s' {1..8})"
	account --leaks --on-leak warn --settle 100ms --junit junit.xml -- "$SUITE" "${tests[@]}"
	expect_status 0
	expect '.verdict == "leak"' '(., .spans[]).leaks.warned' \
		'[.spans[].note != null] == [range(8) > 2]'
	expect_text "$stderr" 'leaks found (only a warning)' test_direct
	expect_text "$(<junit.xml)" 'failures="0" errors="0"'
	[[ $output != *FAILED* ]]
	account --on-leak warn --settle 0 -- "$SUITE" direct on-leak=fail new
	expect_status 123
	expect_text "$output" 'direct passed' 'new FAILED'
}

@test "a span has the run's --settle and --leaks=none, and a bare --leaks takes nothing from it" {
	account --leaks --settle 0 -- "$SUITE" thread leaks=yes thread settle=1m late
	expect_failed thread thread
	expect '[.spans[].verdict] == ["leak", "leak", "ok"]'
	account --leaks=none --settle 0 -- "$SUITE" direct thread leaks=fds new
	expect_failed new
}

@test "bursar span takes its own file and options, over the run's" {
	echo '1 bash | device null' >known.txt
	mkdir policy
	echo 'known = ../known.txt' >policy/bursar.ini
	account --on-leak warn -- bash -c '
		span() { "$0" span "$@" -- bash -c "exec 5</dev/null; :" 2>/dev/null; echo "$1 $?"; }
		span warned
		span fails --on-leak fail
		span unchecked --on-leak fail --leaks=none
		span known --on-leak fail --config policy/bursar.ini' "$BURSAR"
	expect_text "$output" 'warned 0' 'fails 123' 'unchecked 0' 'known 0'
	expect_failed warned fails
	expect '.known == [{file: "policy/../known.txt", entries: 1, unseen: []}]'
}

@test "go test: known goroutines pass, and the run's --on-leak and --leaks=none reach Check" {
	need go
	local tests=(./example.test -test.v -test.run 'LeaksListener|LeaksGoroutine')
	(cd "$ROOT/tests/adapters/go" && GOCACHE=$BUILD/go-cache go test -c -o "$OLDPWD/example.test")
	adopt -- "${tests[@]}"
	expect_text "$output" 'only a warning' TestLeaksGoroutine.func1
	expect_text "$(<known.txt)" '* TestLeaksGoroutine | gauge goroutines' \
		'1 example.test | socket | example.listen (example_test.go) | example.TestLeaksListener (example_test.go)'
	account --known known.txt -- "${tests[@]}"
	expect_ok '.known[0].unseen == []'
	account --leaks=none -- "${tests[@]}"
	expect_ok '.spans | length == 2'
}

long_file() {
	seq -f '1 other | file | function_%g (source.c)' 3000
	suite_entries
}

@test "through the agent a file of any size is read with the client's rights" {
	set_up_agent
	start_agent
	cp "$SUITE" "$WORKLOADS/talker" .
	long_file >known.txt
	job "$ALICE" --known known.txt --settle 0 -- ./suite direct new
	expect_failed new
	expect '.known[0] | .entries == 3005 and (.unseen | length) == 3004'
	chmod 600 known.txt
	job "$ALICE" --known known.txt -- ./suite direct
	expect_status 125
	expect_text "$stderr" 'known.txt: Permission denied'
	BURSAR_SOCKET=$BURSAR_AGENT run as "$ALICE" ./talker say "begin name=x known=$PWD/known.txt" \
		'known text=1%20a%20|%20fi more' 'known text=le%0Aoops name=k.txt' 'known text=1%20a|b' 'known text=1%20a|b'
	[[ ${lines[0]} == error*not%20a%20path && ${lines[2]} == 'error message=k.txt:2:'* ]] || fail "$output"
	[[ ${lines[3]} == 'ok id=1' && ${lines[4]} == 'ok id=1' ]] || fail "$output"
}

@test "the file also reaches the root helper of --sudo" {
	set_up_agent
	cp "$SUITE" .
	long_file >known.txt
	sudoers 'nobody ALL=(ALL) NOPASSWD: ALL'
	run as_sudoer "$BURSAR" run --sudo --json "$REPORT" --known known.txt --settle 0 -- ./suite direct new
	expect_status 123
	expect_failed new
}

@test "a report that is cut or has no check gives an error, and not a file that seems whole" {
	account --leaks --settle 0 -- "$SUITE" direct
	jq '.leaks.omitted = {fds: 5}' "$REPORT" >cut.json
	run "$BURSAR" known cut.json
	expect_status 125
	expect_text "$output" "'cut.json' had no room" incomplete
	"$BURSAR" known "$REPORT" >known.txt
	account --known known.txt -- true
	expect_text "$stderr" 'nothing was checked for leaks; add --leaks'
	run "$BURSAR" known "$REPORT"
	expect_status 125
	expect_text "$output" 'no report has a leak check'
}

@test "check takes a file of known leaks, and warns" {
	start bash -c 'echo >ready; until [[ -e go ]]; do sleep 0.01; done; exec 5>a.log; exec "$0" sleep 60000' "$ACT"
	marked ready
	"$BURSAR" baseline --pid "$STARTED" --json before.json --quiet
	touch go
	eventually grep -qx act "/proc/$STARTED/comm"
	"$BURSAR" check before.json --leaks=fds --on-leak warn --settle 0 --json "$REPORT"
	"$BURSAR" known "$REPORT" >known.txt
	expect_entries '1 act | file a.log'
	"$BURSAR" check before.json --leaks=fds --known known.txt "${NO_WAIT[@]}"
}

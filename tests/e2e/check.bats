#!/usr/bin/env bats
# `baseline` and `check`: a running process against its earlier self, from /proc alone.
load helpers
load schema

take_baseline() {
	"$BURSAR" baseline --pid "$PID" --json baseline --quiet "$@"
}

# hold SCENE OPTION...: starts the holder, and takes its baseline.
hold() {
	start "$WORKLOADS/holder" "$1" >said
	PID=$STARTED
	marked said
	take_baseline "${@:2}"
}

# Has the holder make its change, and sets SAID to what it then printed.
change() {
	kill -USR1 "$PID"
	marked said 2
	SAID=$(tail -n 1 said)
}

# act_after_baseline STEP...: starts act, which takes these steps once its baseline is written.
act_after_baseline() {
	start "$ACT" exec sh -c 'echo; exec "$@"' sh "$ACT" await baseline "$@" >said
	PID=$STARTED
	eventually is_asleep_in_act
	take_baseline
}

is_asleep_in_act() {
	[[ -s said && $(<"/proc/$PID/comm") == act && $(stat_field "$PID" 3) == S ]]
}

check() {
	run --separate-stderr "$BURSAR" check baseline --json "$REPORT" "$@"
}

expect_leak() {
	expect_status 123
	expect '.verdict == "leak"' '.exit_status == 123' "$@"
}

expect_refusal() {
	expect_status 125
	expect_text "$stderr" "$@"
	[[ ! -e $REPORT ]]
}

# bats test_tags=vm
@test "a new fd under an old number is a leak, however like the old one it is" {
	hold swap
	change
	check --settle 0
	expect_leak '.leaks.fds | map(.kind) == ["file", "file", "eventfd", "timerfd", "socket", "pidfd"]' \
		".leaks.fds[0] | .path == \"$PWD/new\" and .pid == $PID and .comm == \"holder\""
}

# bats test_tags=vm
@test "what is written, renamed, bound, cut up or reaped is not new" {
	hold churn
	change
	check
	expect_status 0
	expect '.verdict == "ok"' '.leaks | [.fds, .threads, .procs, .maps, .excused] == [[], [], [], [], 0]'
}

# bats test_tags=vm
@test "check gives each fd its kind and its target" {
	act_after_baseline exec "$WORKLOADS/leaky" kinds stay
	marked said 16
	check --settle 0
	TRUTH=$(tail -n +2 said) expect_leak '.leaks.fds | length == (truth | length)' \
		'(.leaks.fds | INDEX(.fd)) as $found | truth[] | $found["\(.fd)"] as $leak |
			.kind == $leak.kind and (.path // $leak.path) == $leak.path'
}

@test "threads that replace others are leaks" {
	hold threads
	change
	check --settle 0
	expect_leak '.leaks.threads | map(.comm) == ["pool", "pool", "pool"]' \
		"[.leaks.threads[].tid, $PID] | sort == ([$(cd "/proc/$PID/task" && echo * | tr ' ' ,)] | sort)"
}

# bats test_tags=vm
@test "a zombie is told apart from live children and grandchildren" {
	act_after_baseline zombie fork 1 [ fork 1 [ mark live hang ] mark live hang ] hang
	marked live 2
	check --settle 0
	expect_leak ".leaks.procs | map([.pid, .state]) | sort ==
		([[$(tail -n 1 said), \"zombie\"], ([$(paste -sd, live)][] | [., \"alive\"])] | sort)"
}

@test "a child from before the baseline that is killed and never waited for is a leak" {
	hold kill-child
	change
	check --settle 0
	expect_leak ".leaks.procs | map([.pid, .state]) == [[$SAID, \"zombie\"]]"
}

# bats test_tags=vm
@test "teardown that is late because the runner is starved passes a check" {
	start taskset -c 0 "$ACT" loop
	act_after_baseline open 1 mark began exec taskset -c 0 nice -n 10 "$ACT" spin 150 close hang
	marked began
	check --settle "$((300 + SLACK))ms"
	expect_status 0
	expect '.leaks.fds == []' '.wall_ns > ms(300) + slack'
}

@test "teardown that is late because it sleeps uses the settle time up" {
	act_after_baseline open 1 mark began await finish close hang
	marked began
	check --settle 200ms
	expect_leak '.leaks.fds | length == 1' '.wall_ns | at_least(ms(200))'
	start "$ACT" sleep 300 mark finish
	check --settle 1m
	expect_status 0
}

# bats test_tags=vm
@test "a sparse memfd counts only its touched pages, and may grow by its tolerance" {
	hold sparse --resident memfd:sparse --resident sparse:8K --resident memfd:sparse:8191
	REPORT=baseline expect '.resident[] | [.bytes, .mappings] == [12288, 1]'
	check
	expect_status 0
	change
	check --settle 0
	expect_leak '.leaks.gauges | map([.baseline, .value, .tolerance]) ==
		[[12288, 20480, 0], [12288, 20480, 8191]]' '.resident | map(.bytes) == [20480, 20480, 20480]'
}

@test "a text that matches no mapping is an error, at the baseline and at the check" {
	hold unmap --resident sparse
	cp baseline first
	run --separate-stderr take_baseline --resident spares
	expect_refusal "no mapping has 'spares'"
	cmp baseline first
	change
	check --settle 0
	expect_status 125
	expect '.verdict == "incomplete"' '.unmeasured | any(contains("sparse"))' \
		'.resident[0].bytes == null' ".leaks.fds | map(.fd) == [$SAID]"
}

@test "every dimension is reported, in every format" {
	hold everything
	change
	check --settle 0 --junit junit --html html
	expect_leak '.leaks | [.fds, .threads, .procs, .maps] | map(length) == [1, 1, 1, 1]' \
		'.leaks.maps[0] | .bytes == 16384 and (.path | contains("buffer"))' \
		".leaks.procs[0].pid == $SAID"
	expect_valid
	expect_text "$stderr" '\x1b[31m\xff\x0aname' "1 thread" "1 process" "1 shared mapping"
	grep -q '<failure' junit
	grep -q buffer html
	check --settle 0 --leaks=fds,maps --ignore memfd:buffer*
	expect_leak '.leaks | [.threads, .procs, .maps, .excused] == [null, null, [], 1]'
	rm "$REPORT"
	check --leaks-in another
	expect_refusal "--leaks-in does not match"
}

@test "a process whose first thread has exited is still seen" {
	hold headless
	change
	check --settle 0
	expect_leak ".leaks.fds | map(.fd) == [$SAID]"
}

@test "ten thousand fds are each accounted for" {
	ulimit -Sn 11000
	start "$ACT" open 10000 mark ready await baseline open 2 mark ready hang
	PID=$STARTED
	marked ready
	take_baseline
	marked ready 2
	check --settle 100ms
	expect_leak '.leaks.fds | length == 2 and all(.fd > 10000)'
}

@test "a script can check itself, and bursar is not its leak" {
	run sh -c '"$1" baseline --pid $$ --json baseline || exit
		said=$("$1" check baseline 2>&1) || { echo "$said"; exit 1; }
		exec 7</dev/null
		"$1" check baseline --settle 0 --json "$2"; exit' sh "$BURSAR" "$REPORT"
	expect_leak '.leaks.fds | map(.fd) == [7]' '.leaks.procs == []'
}

@test "it needs no root for one's own process, and refuses another user's" {
	need root
	local nobody=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
	exec 8<"$BURSAR" 9<"$ACT"
	start "${nobody[@]}" /proc/self/fd/9 zombie hang >said
	marked said
	"${nobody[@]}" /proc/self/fd/8 baseline --pid "$STARTED" --json - >own
	"${nobody[@]}" /proc/self/fd/8 check - <own
	hold churn
	run --separate-stderr "${nobody[@]}" /proc/self/fd/8 check - <baseline
	expect_refusal "another user's"
}

@test "PIDs are bursar's own where /proc belongs to an outer namespace" {
	need root
	run unshare --pid --fork sh -c '"$1" baseline --pid 1 --json baseline
		"$3" hang &
		echo $! >child
		"$1" check baseline --settle 0 --json "$2"; exit' sh "$BURSAR" "$REPORT" "$ACT"
	expect_leak ".leaks.procs | map(.pid) == [$(<child)]"
	rm "$REPORT"
	check
	expect_refusal "another PID namespace"
}

@test "a process that has ended, or ends while it settles, does not pass" {
	start "$ACT" fork 1 [ mark child await baseline open 1 mark child sleep 500 ] hang
	marked child
	PID=$(<child)
	take_baseline
	marked child 2
	check --settle 1m
	expect_refusal "has ended"
	eventually gone "$PID"
	check
	expect_refusal "has ended since the baseline"
	run --separate-stderr take_baseline
	expect_refusal "has ended"
}

@test "a reused PID does not pass" {
	need root
	run --separate-stderr unshare --pid --fork --mount-proc sh -c '
		"$2" fork-as 500 [ mark old await baseline ] wait &
		"$2" await old && "$1" baseline --pid 500 --json baseline && wait
		"$2" sleep 20 fork-as 500 [ hang ]
		"$1" check baseline' sh "$BURSAR" "$ACT"
	expect_refusal "PID was reused"
}

@test "a baseline that is damaged, newer or from another boot does not pass" {
	hold sparse --resident sparse
	cp baseline whole
	while read -r edit message; do
		jq "$edit" whole >baseline
		check
		expect_refusal "$message"
	done <<-'END'
		.boot_id="x" another boot
		.schema=2 upgrade bursar
		del(.schema) 'schema' is missing
		del(.fds) 'fds' is missing
		.maps=[1] 'maps' is missing or malformed
		.pid+=4294967296 'pid'
		.resident[0].tolerance="1" 'resident'
		.kind="check" not a baseline
	END
	head -c -20 whole >baseline
	check
	expect_refusal damaged
	: >baseline
	check
	expect_refusal empty
}

@test "a baseline is replaced whole or not at all, and never by its own report" {
	hold churn
	cp baseline whole
	run bash -c 'trap "" XFSZ; ulimit -f 0; "$1" baseline --pid "$2" --json baseline 2>&1 | cat' \
		bash "$BURSAR" "$PID"
	expect_text "$output" "too large"
	REPORT=baseline check
	expect_status 125
	cmp baseline whole
}

# An id that read differently would turn all that an older bursar recorded into leaks.
@test "ids keep the form that schema 1 gave them" {
	hold swap
	local mount
	mount=$(awk '$1 == "mnt_id:" { print $2 }' "/proc/$PID/fdinfo/0")
	REPORT=baseline expect '.schema == 1' '.kind == "baseline"' \
		".fds[0].id == \"0 mount:$mount inode:$(stat -c %i /dev/null) flags:0100000\"" \
		'.fds[] | select(.kind == "eventfd").id | test(" flags:02 .eventfd. eventfd-id:[0-9]+$")' \
		".threads | map(.id) == [\"$PID started:$(stat_field "$PID" 22)\"]"
}

@test "an fd is new if its device differs, and a baseline without devices still compares" {
	hold churn
	REPORT=baseline expect ".fds[0].device == $(stat -c %d /dev/null)"
	cp baseline whole
	jq '.fds[0].device += 1' whole >baseline
	check --settle 0
	expect_leak '.leaks.fds | map(.fd) == [0]'
	jq 'del(.fds[].device)' whole >baseline
	check --settle 0
	expect_status 0
}

@test "a file that overlayfs copies up to another device while it is open is not new" {
	need root
	mkdir lower upper merged
	run unshare --mount sh -ec 'mount -t tmpfs none lower; mount -t tmpfs none upper
		mkdir upper/files upper/work; touch lower/file; ln lower/file lower/link
		mount -t overlay -o lowerdir=lower,upperdir=upper/files,workdir=upper/work,xino=off,index=off \
			none merged
		exec 7<merged/file
		"$1" baseline --pid $$ --json baseline
		before=$(stat -Lc %d /dev/fd/7); chmod 600 merged/file
		test "$(stat -Lc %d /dev/fd/7)" != "$before"
		"$1" check baseline --settle 0; exit' sh "$BURSAR"
	expect_status 0
}

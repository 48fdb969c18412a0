#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the commands are for an inner shell; bats sets stderr
load helpers

SPANNER=$WORKLOADS/spanner
TALKER=$WORKLOADS/talker

setup() {
	set_up
	fence
}

span() {
	echo ".spans[] | select(.name == \"$1\")"
}

# bats test_tags=vm-fds
@test "each kind of leak fails its own span, with its stack, and no later one" {
	account --leaks -- "$SPANNER" clean fd reused thread indirect map child zombie gauge clean
	expect_status 123
	expect '[.spans[] | select(.verdict == "ok") | .name] == ["clean", "clean"]' \
		'.spans[1:9][] | [.leaks | .fds, .threads, .procs, .maps, .gauges | length] | add == 1' \
		"$(span fd), ($(span reused)), ($(span indirect)) | .leaks.fds[0] | calls(\"leak_fd\")" \
		"$(span reused) | .leaks.fds[0].fd == 3" \
		"$(span thread) | .leaks.threads[0] | calls(\"leak_thread\")" \
		"$(span map) | .leaks.maps[0] | .bytes == 8192 and calls(\"leak_map\")" \
		"$(span child) | .leaks.procs[0] | .state == \"alive\" and calls(\"start_child\")" \
		"$(span zombie) | .leaks.procs[0].state == \"zombie\"" \
		"$(span gauge) | .leaks.gauges == [{name: \"objects\", baseline: 0, value: 1, tolerance: 0}]"
	expect_text "$output" 'fd: leak' /dev/null leak_fd
}

# bats test_tags=vm-fds
@test "a plain run checks spans too, in every dimension, and fails for their leaks" {
	account -- "$SPANNER" everything late
	expect_status 123
	expect '[.spans[].verdict] == ["leak", "ok"]' \
		'.spans[0].leaks | [.fds, .threads, .procs, .maps, .gauges | length] == [1, 1, 1, 1, 1]'
	expect_text "$output" 'everything: leak' leak_fd
}

# bats test_tags=vm
@test "a span's CPU time is the thread's own, and its wall time adds up" {
	account --quiet -- "$SPANNER" timed
	TRUTH=$stderr expect_ok '.spans[0] | (.wall_split | add) == .wall_ns' \
		'.spans[0].cpu_ns | within(truth[0] - ms(1); truth[0] + slack / 10)' \
		'.spans[0].wall_split.blocked_ns | at_least(ms(90))'
}

# bats test_tags=vm
@test "spans nest, also across a fork" {
	account -- "$SPANNER" nest fork
	expect_ok '.spans[].verdict == "ok"' '.spans | INDEX(.name) |
		.inner.parent == .outer.id and .outer.parent == null and .child.parent == .parent.id and
		.outer.cpu_ns >= .inner.cpu_ns and .inner.cpu_ns >= ms(29)'
}

@test "nesting too deep is refused with the cause" {
	account -- "$SPANNER" deep
	expect_status 99
	expect_text "$stderr" 'nest'
}

# bats test_tags=vm-fds
@test "of spans on parallel threads, only the one that leaks is blamed" {
	account -- "$SPANNER" parallel
	expect_status 123
	expect "[$(span innocent) | .verdict] == [\"ok\", \"ok\", \"ok\"]" \
		"$(span innocent) | .cpu_ns < ms(90)" \
		"$(span guilty) | .leaks | [.fds, .threads, .maps | length] == [1, 1, 1]"
}

@test "process-wide spans that overlap are judged together, and say so" {
	account -- "$SPANNER" overlap-clean
	expect_ok '[.spans[].verdict] == ["ok", "ok"]'
	expect_text "$output" 'first: deferred' 'second: ok'
	account -- "$SPANNER" overlap-leak
	expect '[.spans[].verdict] == ["incomplete", "incomplete", "leak"]' \
		'.spans[2] | (.leaks.fds | length == 1) and (.note | contains("first, second"))'
	expect_text "$output" 'second: leak' 'first, second'
}

@test "counts leave out the library's sockets, and a sparse mapping costs its touched pages" {
	account -- "$SPANNER" count
	expect_text "$output" '12288 bytes in 1' 'misspelt: refused' 'fds 3 then 4, threads 1 then 2'
	expect '.spans[0] | .verdict == "failed" and .leaks == null'
}

# bats test_tags=vm
@test "Watch ends a process that runs away, naming the span and the stack" {
	account -- "$SPANNER" watch-cpu
	expect_over cpu '.spans[0] | .verdict == "over_budget" and (.budget.by | calls("run_away"))' \
		'.spans[0].cpu_ns | within(ms(100); ms(100) + slack)'
	expect_text "$stderr" watched run_away
}

# bats test_tags=vm
@test "Watch ends a process that grows, and spares one that keeps within its limits" {
	account -- "$SPANNER" watch-memory
	expect_over rss '.spans[0].budget | .used > 32 * 1048576 and (.by | calls("swell"))' \
		'.rss.peak_bytes < 200 * 1048576'
	account -- "$SPANNER" watch-pass
	expect_ok '.spans[0].verdict == "ok"'
}

@test "Within counts one thread, kills nothing, and is scaled" {
	account --scale 3 -- "$SPANNER" within
	expect_ok
	expect_text "$output" 'delegating: ok' 'running away: over_budget' 'budget of 300000 us'
	run "$SPANNER" within
	expect_text "$output" 'delegating: ok' 'running away: over_budget' 'budget of 100000 us'
}

# bats test_tags=vm
@test "Guard kills a child's tree at its budget, and the caller goes on" {
	account --scale 2 -- "$SPANNER" guard
	expect_ok "$(span endless) | .cpu_ns | within(ms(200); ms(200) + slack)"
	expect_text "$output" 'brief: failed' 'status 7' 'endless: over_budget, killed'
	eventually no_survivors
}

# bats test_tags=vm
@test "bursar span passes on its command's status, and gates on budgets and leaks" {
	account -- sh -c '
		for steps in "exit 0" "exit 3" loop hang "open 2" "daemon [ hang ]"; do
			"$0" span "$steps" --cpu 700ms --blocked 400ms --settle 50ms --window 5s -- "$1" $steps
			printf "%s " $?
		done' "$BURSAR" "$ACT"
	[[ $output == '0 3 124 124 123 123 ' ]] || fail "$output" "$stderr"
	expect '[.spans[].verdict] == ["ok", "failed", "over_budget", "over_budget", "leak", "leak"]' \
		'[.spans[].budget.exceeded][2:4] == ["cpu", "blocked"]' '.spans[].window_ns == ms(5000)' \
		'.spans[4].leaks.fds | length == 2'
}

@test "a subprocess with an emptied environment stays in its span, and others' variables pass" {
	GOCOVERDIR='/a b' account -- "$BURSAR" span s -- \
		sh -c 'echo "$GOCOVERDIR"; env -i "$0" spin 200' "$ACT"
	expect_ok '.spans[0].cpu_ns >= ms(200)'
	[[ $output == '/a b' ]]
}

@test "outside a run a span is skipped aloud, or fails under BURSAR_REQUIRE" {
	run --separate-stderr "$BURSAR" span s -- sh -c 'exit 3'
	expect_status 3
	expect_text "$stderr" 'not checked'
	BURSAR_REQUIRE=1 run "$BURSAR" span s -- touch ran
	expect_status 125
	[[ ! -e ran ]]
	run "$SPANNER" clean
	expect_text "$output" 'not under `bursar run`'
}

@test "spans work for another user, and in another PID namespace" {
	install -m 755 "$SPANNER" "$BATS_TEST_TMPDIR/spanner"
	account --user nobody -- /proc/self/fd/5 fd guard 5<spanner
	expect_status 123
	expect '[.spans[].verdict] == ["leak", "failed", "over_budget"]'
	account -- unshare --pid --fork "$SPANNER" thread guard
	expect_status 123
	expect '[.spans[].verdict] == ["leak", "failed", "over_budget"]'
}

@test "another network namespace gets told why it cannot connect" {
	account -- unshare --net "$SPANNER" clean
	expect_status 99
	expect_text "$stderr" 'network namespace'
}

@test "a client cannot loosen the run's budget, reach another process, or write a file" {
	account --cpu 300ms -- "$BURSAR" span s --cpu 1h --scale 100 --enforce report -- "$ACT" loop
	expect_over cpu '.cpu_ns < ms(300) + slack'
	account -- sh -c '"$0" say "begin name=a child=$$" "begin name=a thread=$$" \
		"begin name=a json=planted" "begin name=a inside=1" end; true' "$TALKER"
	expect_ok '.spans == []'
	[[ $(grep -c '^error' <<<"$output") == 5 && ! -e planted ]] || fail "$output"
}

@test "a process outside the account is turned away" {
	start_account -- sh -c 'echo "$BURSAR_SOCKET" >address; exec "$0" await done' "$ACT"
	marked address
	BURSAR_SOCKET=$(<address) run "$TALKER" say hello
	expect_text "$output" error member
	touch "done"
	finish "$STARTED"
	expect_ok
}

# bats test_tags=vm
@test "clients that send junk, flood, stall or die harm neither the run nor another client" {
	account -- "$TALKER" misbehave "$SPANNER" clean late guard clean
	expect_ok "$(span rude) | .verdict == \"incomplete\"" \
		'[.spans[] | select(.name != "rude") | .verdict] == ["ok", "ok", "failed", "over_budget", "ok"]'
	account -- "$TALKER" misbehave "$SPANNER" fd clean
	expect_status 123
	expect '[.spans[] | select(.name != "rude") | .verdict] == ["leak", "ok"]'
}

@test "a span that never ends does not pass, and its socket is no leak" {
	account --leaks --ignore path=/dev/null -- "$SPANNER" die
	expect '.spans[0].verdict == "incomplete"' '.leaks.fds == []' '.verdict == "incomplete"'
}

@test "a run records the loops that a program soaks" {
	account -- "$WORKLOADS/soaked" 2000 clean objects
	expect '[.soak.scenarios[].verdict] == ["ok", "leak"]'
}

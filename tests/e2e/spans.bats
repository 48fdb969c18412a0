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
		"($(span fd)), ($(span reused)), ($(span indirect)) | .leaks.fds[0] | calls(\"leak_fd\")" \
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

# bats test_tags=vm-fds
@test "an fd that dup2 puts back is no leak, in an outer span or an inner one" {
	account -- "$SPANNER" redirect
	expect '[.spans[] | [.name, [.leaks.fds[].fd]]] == [["inner", []], ["outer", []], ["left", [3]]]'
}

@test "more leaks than the kernel can send at once are all listed" {
	account --quiet -- prlimit --nofile=10000 "$SPANNER" horde clean
	expect '[.spans[].leaks | (.fds, .maps | length)] == [9000, 9000, 0, 0]' '.lost_events == 0' \
		'[.spans[0].leaks.fds[].fd] | unique | length == 9000' '.spans[1].verdict == "ok"'
}

@test "what an older thread makes is noted by a thread's span, and judged by a process-wide one" {
	account -- "$SPANNER" pool
	expect "$(span thread) | .verdict == \"ok\" and (.note | contains(\"process-wide\"))" \
		"$(span process) | .leaks | [.fds, .maps | length] == [1, 1]"
}

# bats test_tags=vm
@test "a budget on sleep ends the process of a thread's span, with the hang" {
	account -- "$SPANNER" watch-sleep
	expect_over blocked '.command_exit == 137' '.spans[0].hang.threads[0] | calls("park")'
}

@test "a crash or the run's own budget inside a span keeps its status" {
	account --leaks -- "$BURSAR" span s -- sh -c 'kill -KILL $PPID'
	expect_status 137
	account --leaks --blocked 200ms -- "$BURSAR" span s -- "$ACT" hang
	expect_over blocked '.spans[0].verdict == "incomplete"'
}

@test "the run's rules excuse a span's leaks, and a span refuses what it cannot measure" {
	account --ignore path=/dev/null -- "$SPANNER" fd
	expect_ok '.spans[0].leaks.excused == 1'
	account --track cpu -- "$TALKER" say 'begin name=a' counts 'begin name=a leaks=threads' end
	expect_ok '[.spans[].leaks.fds] == [null]'
	[[ $(grep -c '^error.*--track' <<<"$output") == 2 ]] || fail "$output"
	account -- "$TALKER" say 'begin name=a max-fds=3' begin 'begin name=a cpu=soon' resume \
		'begin name=a gauge=g:0' 'end status=x' end end
	expect_text "$output" max-fds needs%20a%20name soon no%20span status measure=1 verdict=incomplete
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

@test "another network namespace with a /run of its own gets told why it cannot connect" {
	account -- unshare --net --mount sh -c 'mount -t tmpfs none /run && exec "$0" clean' "$SPANNER"
	expect_status 99
	expect_text "$stderr" 'network namespace'
}

# bats test_tags=unsanitized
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

# bats test_tags=vm-fds,vm-skips
@test "random spans on parallel threads each list exactly their own fds" {
	local kernel=exact
	if may_skip_events; then
		kernel=skips
	fi
	account --quiet -- "$WORKLOADS/span_random" 1 "$((IN_GUEST ? 100 : 1000))" "$kernel"
	[[ $output ]] || fail "$stderr"
	expect '.command_exit == 0' '.spans | length > 30' ".lost_events >= $output"
	[[ $kernel == skips ]] || expect '.lost_events == 0'
}

@test "requests in any order get an answer, and every span that began is recorded once" {
	account --quiet -- "$TALKER" babble 1
	expect '.command_exit == 0' '.spans | length > 200' \
		"[.spans[].id] | sort | . == [range(1; length + 1)] and length >= $output"
}

@test "a span that never ends does not pass, and its socket is no leak" {
	account --leaks --ignore path=/dev/null -- "$SPANNER" die
	expect '.spans[0].verdict == "incomplete"' '.leaks.fds == []' '.verdict == "incomplete"'
}

@test "a run records the loops that a program soaks" {
	account -- "$WORKLOADS/soaked" 2000 clean objects
	expect '[.soak.scenarios[].verdict] == ["ok", "leak"]'
}

@test "waiting for a starved bursar to begin a span is no hang, but sleeping in the span is" {
	need root
	local allowed pinned
	allowed=$(taskset -cp $$)
	pinned=(taskset -c "${allowed##*[ ,-]}")
	start "${pinned[@]}" "$ACT" await go fork 6 [ loop ] wait
	# The run cannot raise its priority, and the first span makes it load more programs.
	run --separate-stderr fenced setpriv --bounding-set -sys_nice "${pinned[@]}" nice -n 6 \
		"$BURSAR" run --json "$REPORT" --blocked 300ms -- \
		sh -c 'touch go; "$0" span quick -- true && "$0" span hung -- sleep 100' "$BURSAR" 3>&-
	expect_over blocked '.spans[0].verdict == "ok"' 'any(.hang.threads[]; .comm == "sleep")'
}

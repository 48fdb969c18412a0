#!/usr/bin/env bats
# `run --leaks`: what is a leak, what is not, and where it was made.
load helpers

LEAKY=$WORKLOADS/leaky

# line_of FILE TEXT: the number of the line of a workload's source that has the text.
line_of() {
	grep -nF "$2" "$ROOT/tests/workloads/$1" | cut -d: -f1
}

expect_leak() {
	expect_status 123
	expect '.verdict == "leak"' '.command_exit == 0' "$@"
}

# The condition that `leaky spawn` was found out, each pipe on its own line.
pipes_by_line() {
	local line
	line=$(line_of leaky.c 'pipe(input)')
	echo "[.leaks.fds[] | select(.kind == \"pipe\" and calls(\"main\")) | .stack[] |
		select(.function == \"start_helper\" and (.file | endswith(\"leaky.c\"))) | .line] |
		group_by(.) | map([.[0] - $line, length]) == [[0, 20], [1, 20], [2, 20]]"
}

# bats test_tags=vm-fds
@test "pipes left by a failed spawn are listed one by one, and shown as three groups" {
	account --leaks -- "$LEAKY" spawn
	expect_leak '.leaks.fds | length == 60' "$(pipes_by_line)" \
		'.wall_ns as $wall | .leaks.fds[] | .age_ns | within(1; $wall)'
	[[ $(grep -c 'start_helper' <<<"$stderr") -le 4 ]]
	expect_text "$stderr" 60 "leaky.c:$(line_of leaky.c 'pipe(errors)')"
}

# bats test_tags=vm
@test "each leaked fd has its kind and its target" {
	account --leaks -- "$LEAKY" kinds
	TRUTH=$output expect_leak '.leaks.fds | length == (truth | length)' \
		'(.leaks.fds | INDEX(.fd)) as $found | truth[] | $found["\(.fd)"] as $leak |
			.kind == $leak.kind and (.path // $leak.path) == $leak.path' \
		'.leaks.fds[] | select(.kind == "memfd") | .path | contains("buffer")'
}

@test "thousands of leaks from one line are one entry" {
	ulimit -Sn 4000
	account --leaks -- "$ACT" open 3000
	expect_leak '.leaks.fds | length == 3000 and all(calls("step_open"))'
	(($(wc -l <<<"$stderr") < 40))
}

# bats test_tags=vm-fds
@test "a shell that only redirects leaks nothing" {
	cat >script <<-'END'
		cat 3<script <&3 >/dev/null
		exec 4<script
		cat <&4 | cat >/dev/null
		exec 4<&-
	END
	account --leaks -- sh -c 'sh script 5<script && bash script'
	expect_ok '.leaks.fds == []' '.leaks.procs == []'
}

@test "a process that is killed leaks nothing, and nor does a child that only inherits" {
	account --leaks -- "$ACT" open 3 fork 1 [ ] wait close \
		fork 1 [ open 3 exec sh -c 'exec 9</dev/null; kill -KILL $$' ] wait
	expect_ok '.leaks.fds == []'
}

@test "an fd that a thread opened is a leak only if the process ends with it" {
	account --leaks -- "$ACT" thread 1 [ open 2 ] wait close thread 1 [ open 1 ] wait \
		thread 4 [ hang ] mark pid
	expect_leak ".leaks.fds | map([.pid, calls(\"step_open\")]) == [[$(<pid), true]]" \
		'.leaks.threads == null'
}

# bats test_tags=vm
@test "a thread left by each cycle is listed with the stack that created it" {
	account --leaks=threads -- "$LEAKY" threads
	expect_leak '.leaks.threads | map(.tid) | unique | length == 5' '.leaks.fds == null' \
		"[.leaks.threads[].stack[] | select(.function == \"cycle_pool\") | .line] ==
			[range(5) | $(line_of leaky.c '"for ever"')]"
}

# bats test_tags=vm-fds,vm-skips
@test "a shared mapping that is never unmapped is a leak" {
	account --leaks=maps -- "$LEAKY" maps
	expect_leak '.leaks.maps | length == 1' \
		'.leaks.maps[0] | (.path | contains("forgotten")) and .bytes == 2097152' \
		'(.leaks.maps[0] | calls("map_buffer")) or (.leaks.maps[0].stack == [] and .lost_events > 0)'
	may_skip_events || expect '.leaks.maps[0] | calls("map_buffer")' '.lost_events == 0'
}

# bats test_tags=vm
@test "a zombie is told apart from a live child" {
	fence
	account --leaks --settle 200ms -- "$ACT" fork 1 [ detach mark live hang ] zombie await live
	expect_leak ".leaks.procs | map([.pid, .state]) | sort_by(.[1]) ==
		[[$(<live), \"alive\"], [$output, \"zombie\"]]" \
		'.leaks.procs[] | select(.state == "alive") | calls("step_fork")'
}

# bats test_tags=vm
@test "teardown that is late because the runner is starved is no leak" {
	fence
	start taskset -c 0 "$ACT" loop
	account --leaks --settle 600ms -- \
		"$ACT" fork 1 [ exec taskset -c 0 nice -n 10 "$ACT" spin 150 mark finished ]
	expect_ok '.leaks.procs == []'
	[[ -e finished ]]
}

@test "C++ names are demangled" {
	account --leaks -- "$WORKLOADS/leaky_cxx"
	expect_leak '.leaks.fds | length == 1' \
		"any(.leaks.fds[0].stack[]; (.function // \"\" | startswith(\"storage::Journal::open\"))
			and .line == $(line_of leaky_cxx.cc fopen))"
}

# bats test_tags=vm-fds
@test "a stripped Go program has names and lines" {
	account --leaks -- "$WORKLOADS/leaky_go"
	expect_leak '.leaks.fds | length == 1' '.leaks.fds[0] | calls("main.main")' \
		"any(.leaks.fds[0].stack[]; .function == \"main.openJournal\"
			and .line == $(line_of leaky_go.go syscall.Open))"
}

@test "a stripped C program has module and offset" {
	need strip addr2line
	strip -o stripped "$LEAKY"
	account --leaks -- ./stripped spawn
	expect_leak
	local offset
	offset=$(field 'first(.leaks.fds[0].stack[] | select(.module | endswith("stripped"))).offset')
	expect_text "$(addr2line -fie "$LEAKY" "$(printf %x "$offset")")" start_helper
}

# bats test_tags=vm
@test "stacks are named for a program in another mount namespace" {
	mkdir private
	# The same path here is another program, whose symbols would be wrong.
	cp "$ACT" private/program
	account --leaks-in program -- unshare --mount sh -c \
		'mount -t tmpfs none private && cp "$1" private/program && exec private/program spawn' sh "$LEAKY"
	expect_leak "$(pipes_by_line)"
}

@test "stacks are named for a program that is deleted as soon as it has run" {
	cp "$LEAKY" program
	account --leaks-in program -- sh -c './program spawn; rm program'
	expect_leak "$(pipes_by_line)"
}

@test "stacks are named for a program that was deleted before it ran" {
	cp "$LEAKY" program
	account --leaks -- sh -c 'exec 7<program; rm program; exec /proc/self/fd/7 spawn'
	expect_leak "$(pipes_by_line)"
}

@test "--leaks-in judges only those executables" {
	account --leaks-in '*/act' -- sh -c '"$1" spawn; "$2" open 1' sh "$LEAKY" "$ACT"
	expect_leak '.leaks.fds | map(.comm) == ["act"]'
}

@test "a --leaks-in that matches nothing does not pass" {
	account --leaks-in 'no-such-program' -- "$ACT" open 1
	expect_status 125
	expect '.verdict == "incomplete"' '.unmeasured | any(contains("no-such-program"))'
}

@test "--ignore excuses by kind, path, executable or function, and counts what it excused" {
	for rule in kind=pipe 'path=pipe:*' exe=leaky function=start_helper; do
		account --leaks --ignore "$rule" -- sh -c '"$1" spawn; "$2" open 1' sh "$LEAKY" "$ACT"
		expect_leak '.leaks.fds | map(.path) == ["/dev/null"]' '.leaks.excused == 60'
	done
}

@test "a span in an executable that --leaks-in spares still gets its stacks" {
	# shellcheck disable=SC2016 # the inner shell expands these
	account --leaks-in "*/sleep" -- sh -c '"$1" open 1; sleep 0.2; "$2" span inner -- "$1" open 1' \
		sh "$ACT" "$BURSAR"
	expect '.leaks.fds == []' '.spans[0].leaks.fds | length == 1 and (.[0] | calls("step_open"))'
}

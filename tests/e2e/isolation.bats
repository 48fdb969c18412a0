#!/usr/bin/env bats
# Nothing that one user's report needs may hold up another user. No test here is timed: the thing
# waited for is a stopped process, so an agent that waits for it cannot pass.
# shellcheck disable=SC2154 # bats sets stderr
load helpers
load agent

setup() {
	set_up_agent
}

teardown() {
	clean_up_agent
}

symbol_helpers() {
	pgrep --parent "$AGENT" --exact bursar-symbols
}

# leak_as UID: a job with one leak, which must be named.
leak_as() {
	job "$1" --leaks -- "$ACT" close open 1
	expect_status 123
	expect '.leaks.fds | length == 1 and all(calls("step_open"))'
}

# stop_helper: stops the only helper that the agent has so far, and sets HELPER.
stop_helper() {
	HELPER=$(symbol_helpers)
	kill -STOP "$HELPER"
	eventually is_stopped "$HELPER"
}

is_stopped() {
	[[ $(stat_field "$1" 3) == T ]]
}

# The agent replaces a helper that it has waited ten seconds for, so that one must still be there.
bob_is_served() {
	job "$BOB" --blocked 100ms -- "$ACT" deadlock
	expect_over blocked 'any(.hang.threads[]; calls("step_deadlock"))'
	curl --silent --fail --noproxy '*' "$URL/healthz"
	is_stopped "$HELPER"
	kill -CONT "$HELPER"
}

@test "while one user's report waits for its helper, another's job is killed, reported and named" {
	start_agent
	leak_as "$ALICE"
	stop_helper
	REPORT=alice.json start_job "$ALICE" --leaks -- "$ACT" thread 1 [ open 2 ] wait mark leaked
	marked leaked
	eventually gone "$(<leaked)"
	bob_is_served
	finish "$STARTED"
	expect_status 123
	REPORT=alice.json expect '.leaks.fds | length == 2 and all(calls("step_open"))'
}

@test "the same while a span waits for its verdict, and the wait uses up none of its --blocked" {
	cp "$WORKLOADS/spanner" .
	start_agent
	leak_as "$ALICE"
	stop_helper
	REPORT=alice.json start_job "$ALICE" --blocked 1s -- sh -c 'echo >begun; exec ./spanner fd' >said
	marked begun
	sleep 1.2
	bob_is_served
	finish "$STARTED"
	expect_text "$(<said)" 'fd: leak' 'spanner.c'
	REPORT=alice.json expect '.budget.exceeded == null'
}

@test "the same while a command's span waits for its verdict" {
	start_agent
	leak_as "$ALICE"
	stop_helper
	start as "$ALICE" "$BURSAR" span late -- "$ACT" thread 1 [ open 2 ] wait mark leaked 2>said
	marked leaked
	eventually gone "$(<leaked)"
	bob_is_served
	finish "$STARTED"
	expect_status 123
	expect_text "$(<said)" step_open
}

@test "the same while a job waits to learn its scale, and it is judged only once that is known" {
	cp "$WORKLOADS/act_asan" .
	start_agent
	job "$ALICE" --cpu 1m -- true
	stop_helper
	ASAN_OPTIONS=detect_leaks=0 REPORT=alice.json start_job "$ALICE" --cpu 400ms -- \
		./act_asan spin 500 mark spun
	marked spun
	bob_is_served
	finish "$STARTED"
	REPORT=alice.json expect_ok '.budget.scale == 3' '.cpu_ns | at_least(ms(500))'
}

# watch_grower STEP...: a watch, past its baseline, on a process that does this once `go` exists.
watch_grower() {
	cp "$ACT" "grower-$$"
	start fenced prlimit --nofile=10000 "./grower-$$" mark in await go "$@" hang
	marked in
	policy '[watch growers]' "command = grower-$$" 'warm-up = 0' 'every = 100ms' 'settle = 0'
	start_agent
	await_event baseline
}

@test "the same while a watch's growth waits to be named" {
	watch_grower open 1 await again thread 1 [ open 1 ] wait mark grown
	touch go
	await_event growth
	stop_helper
	touch again
	marked grown
	sleep 0.2
	bob_is_served
	await_event growth 2
	expect_event growth '.leaks.fds | map(select(calls("step_open"))) | length == 2'
}

# stop_agent_until FILE: the agent is stopped from when `go` is made until that file is marked.
stop_agent_until() {
	kill -STOP "$AGENT"
	eventually is_stopped "$AGENT"
	touch go
	marked "$1"
	kill -CONT "$AGENT"
}

@test "a scan for growth that takes several turns counts each fd once" {
	watch_grower open 9000 mark grown
	stop_agent_until grown
	await_event growth
	expect_event growth '.leaks.fds[0] | .count == 9000 and calls("step_open")'
}

@test "leaks that overflow the ring are all in the verdict of a job that ends at once" {
	start_agent
	start as "$ALICE" prlimit --nofile=10000 "$BURSAR" run --quiet --leaks -- \
		"$ACT" mark in await go fork 3 [ open 4000 ] wait mark leaked 2>/dev/null
	marked in
	stop_agent_until leaked
	finish "$STARTED"
	expect_status 123
	expect_event verdict '.leaks.fds == 12000' '.lost_events == 0'
}

@test "each user has a helper of their own, with nothing of the agent's and at normal priority" {
	local helper
	SECRET=agents-own start_agent
	leak_as "$ALICE"
	leak_as "$BOB"
	(($(symbol_helpers | wc -l) == 2))
	(($(stat_field "$AGENT" 19) == -10))
	for helper in $(symbol_helpers); do
		(($(stat_field "$helper" 19) >= 0))
		# A fork would have the agent's command line, environment and heap.
		[[ $(tr -d '\0' <"/proc/$helper/cmdline") == bursar-symbols ]]
		run -1 grep -a SECRET "/proc/$helper/environ"
		[[ $(ls "/proc/$helper/fd") == 3 ]]
	done
}

@test "stacks are named after an upgrade has replaced the agent's file" {
	cp "$BURSAR" client
	start_agent
	rm "$BURSAR"
	cp /bin/false "$BURSAR"
	BURSAR=$PLACE/client leak_as "$ALICE"
}

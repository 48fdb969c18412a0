#!/usr/bin/env bats
# Tasks for which the kernel's tables have no room.
load helpers
load agent

setup() {
	set_up_agent
}

teardown() {
	clean_up_agent
}

expect_ended_for_room() {
	expect_status 125
	expect '.verdict == "incomplete"' '.unmeasured | any(test("ended.*--capacity"))'
}

# bats test_tags=vm
@test "a spinner for which there is no room does not outrun --cpu" {
	account --capacity 16 --cpu 500ms -- "$ACT" fork 20 [ hang ] fork 1 [ spin 20000 mark outran ] wait
	expect_ended_for_room
	no_survivors
	[[ ! -e outran ]]
}

@test "a thread for which there is no room ends its job too, whatever the grace" {
	account --capacity 16 --cpu 100s --grace 100s -- "$ACT" ignore 15 thread 20 [ hang ] hang
	expect_ended_for_room
	no_survivors
}

@test "a job that only reports runs on without room" {
	account --capacity 16 --cpu 100s --enforce report -- "$ACT" fork 20 [ await go ] mark go wait
	expect_status 0
	expect '.verdict == "incomplete"' '.command_exit == 0'
}

@test "the agent's client cannot pass by overflowing an operator's budget" {
	policy '[maximum]' 'cpu = 500ms'
	start_agent --capacity 32
	job "$ALICE" -- "$ACT" fork 20 [ hang ] fork 1 [ spin 20000 mark outran ] exit 0
	expect_ended_for_room
	no_survivors
	[[ ! -e outran ]]
	job "$ALICE" -- "$ACT" fork 2 [ sleep 1 ] wait
	expect_ok
}

# bats test_tags=vm
@test "with no guardian to find them, untracked tasks and their descendants are still killed" {
	start fenced "$ACT" mark in await go repeat 12 [ daemon [ fork 2 [ hang ] hang ] ] hang
	marked in
	policy '[watch forker]' "cgroup = ${FENCE##*/}" 'cpu = 100s' 'enforce = kill'
	start_agent --sidecar --capacity 16
	await_event adopted
	touch go
	await_event verdict
	expect_event verdict '.verdict == "incomplete"'
	no_survivors
}

@test "an attach that runs out of room ends, and signals nothing" {
	start fenced "$ACT" await go fork 20 [ hang ] mark forked hang
	local target=$STARTED
	start "$BURSAR" attach --pid "$target" --capacity 16 --cpu 100s --json "$REPORT" 2>said
	marked said
	touch go
	finish "$STARTED"
	expect_ended_for_room
	marked forked
	[[ $(wc -l <"$FENCE/cgroup.procs") == 21 ]]
}

@test "fds for which there is no room do not outrun --max-fds" {
	account --capacity 16 --leaks --max-fds 1000 -- "$ACT" open 200 hang
	expect_ended_for_room
	no_survivors
}

#!/usr/bin/env bats
# Whatever one user takes of the agent, another finds room.
load helpers
load agent

CAROL=61003

setup() {
	set_up_agent
	need /usr/bin/python3
	cp "$ROOT/tests/workloads/hoarder.py" .
}

teardown() {
	clean_up_agent
}

# hoard UID WAY LEAST MOST TEXT: that user gets so many, is then refused with TEXT, and keeps them.
hoard() {
	local count refusal
	start as "$1" /usr/bin/python3 hoarder.py "$2" >"hoard$1"
	PATIENCE=120 marked "hoard$1"
	read -r count refusal <"hoard$1"
	expect_text "$refusal" "$5"
	((count >= $3 && count <= $4)) || fail "user $1 got $count, and not $3 to $4"
}

expect_room_for() {
	job "$1" --leaks --cpu 100s -- "$BURSAR" span work -- "$ACT" fork 4 [ thread 4 [ ] wait ] wait
	expect_ok '.spans[0].verdict == "ok"' '.threads.created == 16' '.lost_events == 0'
}

@test "connections: one user gets half, the next half of the rest, and a third still finds room" {
	start_agent
	prlimit --pid "$AGENT" --nofile=512
	hoard "$ALICE" connections 128 128 'one user is limited to 128 connections'
	hoard "$BOB" connections 64 64 'one user is limited to 64 connections'
	expect_room_for "$CAROL"
}

@test "accounts: spans that end out of order count for as long as they hold one" {
	start_agent
	hoard "$ALICE" out_of_order $((512 / 6 - 1)) $((512 / 6)) 'share of accounts'
	local first=$STARTED
	hoard "$BOB" out_of_order $((256 / 6 - 1)) $((256 / 6)) 'share of accounts'
	expect_room_for "$CAROL"
	kill -KILL -- "-$first"
	await_event verdict 2
	expect_room_for "$ALICE"
}

@test "accounts: spans that have ended in an overlap count too" {
	start_agent
	hoard "$ALICE" overlapped $((512 / 6 - 1)) $((512 / 6)) 'share of accounts'
	expect_room_for "$BOB"
}

@test "accounts: so do those that only a stopped process holds, and they bar new jobs too" {
	start_agent
	hoard "$ALICE" stopped 505 512 'share of accounts'
	job "$ALICE" -- true
	expect_status 125
	expect_text "$stderr" 'share of accounts'
	expect_room_for "$BOB"
}

@test "spans: those that overlap are limited for each user" {
	start_agent
	hoard "$ALICE" records 4 4 'at most 40000 spans that overlap'
	cp "$WORKLOADS/spanner" .
	job "$BOB" -- ./spanner overlap-clean
	expect_ok '.spans | length == 2'
}

@test "tasks: a user's jobs together get half, and one that wants more is ended" {
	start_agent --capacity 256
	start_job "$ALICE" -- "$ACT" fork 40 [ hang ] mark full hang
	marked full
	job "$ALICE" --cpu 100s -- "$ACT" fork 40 [ hang ] hang
	expect_status 125
	expect '.verdict == "incomplete"' '.procs.peak == 64 - 41'
	start_job "$ALICE" -- "$ACT" fork 200 [ hang ] thread 64 [ hang ] mark full hang
	marked full 2
	expect_room_for "$BOB"
}

@test "tasks: those that a watch has adopted count as their user's" {
	cp "$ACT" server
	policy '[watch server]' "command = $PLACE/server"
	start_agent --capacity 256
	start as "$ALICE" "$PLACE/server" await go fork 200 [ hang ] mark full hang
	await_event adopted
	touch go
	marked full
	expect_room_for "$BOB"
}

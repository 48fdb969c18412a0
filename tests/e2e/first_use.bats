#!/usr/bin/env bats
# What a runtime makes on first use, after a baseline, passes `check` and the sidecar as it does `run`.
load helpers
load agent

SOURCES=$ROOT/tests/workloads/first_use

with_input() {
	fenced "$@" <>input
}

# serve COMMAND...: starts one of those programs.
serve() {
	need "$1"
	mkfifo input
	start with_input "$@" >said
	SERVER=$STARTED
	marked said
}

next_step() {
	local lines
	lines=$(wc -l <said)
	echo >input
	marked said $((lines + 1))
}

# expect_only_planted CONDITION COMMAND...
expect_only_planted() {
	serve "${@:2}"
	"$BURSAR" baseline --pid "$SERVER" --json baseline --quiet
	next_step
	run --separate-stderr "$BURSAR" check baseline --json "$REPORT"
	expect_status 0
	expect '.leaks.excused > 0'
	next_step
	run --separate-stderr "$BURSAR" check baseline --json "$REPORT" --settle 0
	expect_status 123
	expect "$1" '.leaks.procs == []'
}

teardown() {
	clean_up_agent
}

@test "check: Node.js starts its thread pool and its watcher late" {
	expect_only_planted '.leaks | (.threads | length == 1) and any(.fds[]; .path == "/dev/null")' \
		node "$SOURCES/late.js"
}

@test "check: Go starts its poller late" {
	expect_only_planted '.leaks.fds | map(.kind) | sort == ["epoll", "pipe", "pipe"]' "$BUILD/first_use/late_go"
}

@test "check: Python starts its fork server and its resource tracker late" {
	expect_only_planted '.leaks.fds | map(.kind) == ["pipe", "pipe"]' /usr/bin/python3 "$SOURCES/late.py"
}

@test "check: a JVM opens its sources of randomness and its socket late" {
	expect_only_planted '.leaks.fds | map(.path) == ["/dev/urandom"]' java -cp "$BUILD/first_use" Late
}

@test "the sidecar: Node.js starts its thread pool and its watcher late" {
	set_up_agent
	policy '[watch node]' "cgroup = ${FENCE##*/}" 'warm-up = 0' 'every = 100ms' 'settle = 0'
	serve node "$SOURCES/late.js"
	start_agent
	await_event baseline
	next_step
	next_step
	eventually grep -q '"counts":{"fds":1,"threads":1' "$LOG"
	expect_event growth '.leaks.fds | map(.path) == ["/dev/null"]'
}

#!/usr/bin/env bats
# The operator's budgets, from a [maximum] or a [watch], hold whatever a client does.
# shellcheck disable=SC2016,SC2154 # the commands are for an inner shell; bats sets stderr
load helpers
load agent
load schema

setup() {
	set_up_agent
	cp "$WORKLOADS/talker" "$WORKLOADS/claimer" .
}

teardown() {
	clean_up_agent
}

# span UID OPTION... -- COMMAND...: as `job`, for a span outside any run.
span() {
	rm -f "$REPORT"
	run --separate-stderr as "$1" "$BURSAR" span outside --json "$REPORT" "${@:2}" 3>&-
}

@test "the operator's kill is the verdict of a run that only reports its own budget" {
	policy '[maximum]' 'cpu = 500ms'
	start_agent
	job "$ALICE" --enforce report --cpu 100ms -- "$ACT" loop
	expect_over cpu '.budget | .by_operator and .enforce == "kill" and .limits.cpu == ms(500)' \
		'.budget.used | within(ms(500); ms(500) + slack)' '.budget.by | calls("step_loop")'
	expect_valid
	expect_text "$stderr" "set by the agent's policy"
	expect_event verdict '.verdict == "over_budget"' '.exit_status == 124' '.by_operator'
	job "$ALICE" --cpu 100ms -- "$ACT" loop
	expect_over cpu '.budget | .by_operator == false and .limits.cpu == ms(100)'
	has_metric 'bursar_job_breaches_total{budget="cpu"} 2'
}

@test "a span outside a run outlives the operator's kill, and reports it" {
	policy '[maximum]' 'cpu = 500ms' '[maximum]' "user = $BOB" 'blocked = 300ms'
	start_agent
	span "$ALICE" -- "$ACT" daemon [ hang ] loop
	expect_over cpu '.kind == "span"' '.budget | .by_operator and .limits.cpu == ms(500)' \
		'.budget.by | calls("step_loop")'
	expect_valid
	expect_text "$stderr" "set by the agent's policy"
	no_survivors
	await_event verdict
	expect_event verdict '.kind == "attach"' '.exceeded == "cpu"' '.by_operator'
	span "$ALICE" --enforce report --cpu 100ms -- "$ACT" loop
	expect_over cpu '.budget | .by_operator and .limits.cpu == ms(500)'
	span "$BOB" -- "$ACT" name stuck hang
	expect_over blocked '.budget.by_operator' '[.hang.threads[].comm] == ["stuck"]'
	span "$ALICE" -- "$ACT" open 1
	expect_status 123
	span "$ALICE" -- true
	expect_ok '.budget | .by_operator == false and .limits.cpu == ms(500)'
	await_event verdict 5
	expect_event verdict '.verdict == "ok"'
	has_metric 'bursar_jobs 0'
}

@test "a span inside a job cannot take its own process out of the operator's budget" {
	policy '[maximum]' 'cpu = 300ms'
	start_agent
	job "$ALICE" -- "$BURSAR" span inner --json inner.json -- "$ACT" loop
	expect_over cpu '.budget.by_operator' '.command_exit == 137'
	[[ ! -s inner.json ]]
	BURSAR_SOCKET=$BURSAR_AGENT run as "$ALICE" ./talker first 'begin name=own' terms -- "$ACT" loop
	expect_status 137
}

# watch_server: a policy that kills this test's copy of act, and nobody else's.
watch_server() {
	policy '[watch server]' "command = $PLACE/server" 'cpu = 300ms' 'enforce = kill' "$@"
}

expect_watch_killed() {
	eventually grep -q '"end":"killed"' "$LOG"
	expect_event breach '.watch == "server"' '.budget.exceeded == "cpu"' \
		'.budget.used | within(ms(300); ms(300) + slack)'
}

@test "a process that is a client from its start is adopted by its watch" {
	cp talker server
	watch_server
	start_agent
	BURSAR_SOCKET=$BURSAR_AGENT run as "$ALICE" "$PLACE/server" first 'begin name=early' -- "$ACT" loop
	expect_status 137
	expect_text "$output" 'ok id=1'
	expect_watch_killed
}

@test "a watched process stays watched when it becomes a client, and all its jobs share the budget" {
	cp "$ACT" server
	watch_server
	start_agent
	start as "$ALICE" "$PLACE/server" await go exec sh -c \
		'for i in 1 2 3 4; do "$0" run --quiet -- "$0" span s -- "$1" spin 150 mark spun; done' \
		"$BURSAR" "$ACT"
	await_event adopted
	touch go
	finish "$STARTED"
	expect_status 137
	expect_watch_killed
	[[ $(grep -c '"event":"adopted"' "$LOG") == 1 ]]
}

@test "a process that comes to match inside a job is adopted, and the job keeps its spans" {
	cp "$ACT" server
	watch_server
	start_agent
	start_job "$ALICE" -- sh -c '"$0" await go fork 1 [ exec "$1" span later -- true ] wait loop; exit 7' \
		"$PLACE/server" "$BURSAR"
	await_event adopted
	touch go
	finish "$STARTED"
	expect_status 7
	expect '[.spans[] | [.name, .verdict]] == [["later", "ok"]]' '.cpu_ns | at_least(ms(300))'
	expect_watch_killed
}

@test "a watch that a reload adds adopts a client with a span open, and the jobs of what it matches" {
	cp talker server
	policy '[default]' 'wall = 1h'
	start_agent
	BURSAR_SOCKET=$BURSAR_AGENT start as "$ALICE" "$PLACE/server" first 'begin name=open' -- \
		"$ACT" name "w$$" mark in await go loop
	local client=$STARTED
	start as "$ALICE" "$ACT" name "w$$" fork 1 [ exec "$BURSAR" run --quiet --json "$REPORT" -- \
		"$ACT" mark in await go loop ] wait
	marked in 2
	watch_server "command = w$$"
	kill -HUP "$AGENT"
	await_event adopted 3
	touch go
	finish "$client"
	expect_status 137
	finish "$STARTED"
	expect '.command_exit == 137' '.cpu_ns | within(ms(300); ms(300) + slack)'
	expect_watch_killed
}

@test "a job that nests too deep for a watch to adopt its process is ended" {
	cp "$ACT" server
	watch_server
	start_agent
	local spans=() i
	for i in {1..7}; do
		spans+=("$BURSAR" span "s$i" --)
	done
	job "$ALICE" -- "${spans[@]}" "$PLACE/server" loop
	expect_status 125
	expect '.verdict == "incomplete"' 'any(.unmeasured[]; test("watch .server. could not adopt"))'
	no_survivors
}

@test "what a finished job left running is not charged to the job that it shares a CPU with" {
	local allowed pinned
	allowed=$(taskset -cp $$)
	pinned=(taskset -c "${allowed##*[ ,-]}")
	start_agent
	job "$ALICE" -- "${pinned[@]}" "$ACT" daemon [ detach repeat 10000 [ spin 1 sleep 1 ] ]
	expect_ok '.leftovers[0].action == "kept"'
	job "$BOB" -- "${pinned[@]}" "$ACT" fork 1 [ spin 300 ] audit
	TRUTH=$output expect_ok '.cpu_ns == ([.processes[].cpu_ns] | add)' \
		'.cpu_ns | within(truth[0].cpu_ns; truth[0].cpu_ns + slack / 2)' \
		'.wall_split.running_ns / .cpu_ns | at_least(0.95)'
}

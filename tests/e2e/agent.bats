#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the commands are for an inner shell; bats sets stderr
load helpers
load agent
load schema

setup() {
	set_up_agent
}

teardown() {
	clean_up_agent
}

# bats test_tags=vm-fds
@test "without privileges, a run has its books, its leaks and its budgets through the agent" {
	start_agent
	job "$ALICE" --leaks -- "$ACT" close open 3 fork 1 [ spin 50 ] wait
	expect_status 123
	expect '.procs.created == 1' '.cpu_ns | within(ms(50); ms(50) + slack)' \
		'.leaks.fds | length == 3 and all(calls("step_open"))'
	[[ $(stat -c %u "$REPORT") == "$ALICE" ]]
	job "$ALICE" --cpu 100ms -- "$ACT" daemon [ hang ] loop
	expect_over cpu '.cpu_ns | within(ms(100); ms(100) + slack)'
	no_survivors
	expect_event verdict ".uid == $ALICE" '.verdict == "over_budget"' '.exceeded == "cpu"'
}

@test "the command's status, its signals and its released daemons are as in a local run" {
	start_agent
	job "$ALICE" -- sh -c 'ls /proc/self/fd; exit 7'
	expect_status 7
	[[ $output == "$(as "$ALICE" sh -c 'ls /proc/self/fd; :' 3>&-)" ]]
	expect_valid
	job "$ALICE" -- ./log
	expect_status 126
	job "$ALICE" --also-cgroup "$FENCE" -- true
	expect_status 125
	expect_text "$stderr" '--also-cgroup needs privileges'

	start_job "$ALICE" --leftovers wait -- "$ACT" daemon [ mark waited hang ]
	marked waited
	kill -TERM "$STARTED"
	finish "$STARTED"
	expect '.interrupted == 15'

	job "$ALICE" --cpu 10s --release name=keeper -- \
		"$ACT" daemon [ name keeper mark keeper hang ] await keeper
	expect_ok '.released[0].comm == "keeper"'
	alive "$(<keeper)"
}

@test "100 jobs of two users at once have separate, exact books" {
	start_agent
	local i pids=()
	for i in {1..100}; do
		REPORT=$PLACE/$i.json start_job $((ALICE + i % 2)) -- "$ACT" close open $((i + 20)) \
			thread $((i % 5)) [ ] fork $((i % 3)) [ close ] wait close mark "ready$((i % 2))" \
			catch 15 hang
		pids+=("$STARTED")
	done
	marked ready0 50
	marked ready1 50
	has_metric 'bursar_jobs 100'
	# The scheduler's own account of each command, which is asleep and has only to exit.
	export TRUTH
	TRUTH=$(cat ready0 ready1 | while read -r i; do
		read -r cpu _ <"/proc/$i/schedstat"
		echo "{\"$i\": $cpu}"
	done)
	kill -TERM "${pids[@]}"
	wait "${pids[@]}" || true
	jq -s '{jobs: [to_entries[] | {i: (.key + 1)} + .value]}' {1..100}.json >"$REPORT"
	expect '.jobs | length == 100' '.jobs[] | .command_exit == 15 and .lost_events == 0' \
		'.jobs[] | .threads.created == .i % 5 and .procs.created == .i % 3' \
		'[.jobs[] | .fds.opened - .i] | unique | length == 1' \
		'.jobs[] | .i as $i | .processes | length == 1 + $i % 3' \
		'[.jobs[].processes[].pid] | length == (unique | length)' \
		'.jobs[] | .cpu_ns == ([.processes[].cpu_ns] | add)' \
		'(truth | add) as $cpu | .jobs[].processes | min_by(.start_ns) |
			.cpu_ns - $cpu[.pid | tostring] | within(0; slack / 5)'
	has_metric 'bursar_job_verdicts_total{verdict="failed"} 100'
}

@test "a client can hand over only its own child, and sets nothing that needs privileges" {
	cp "$WORKLOADS/claimer" .
	start_agent
	start_job "$ALICE" -- "$ACT" mark victim await go
	local job=$STARTED who
	marked victim
	for who in "$ALICE" "$BOB"; do
		run as "$who" ./claimer pid "$(<victim)"
		expect_text "$output" 'error' 'takes%20only'
		run as "$who" "$BURSAR" run --quiet -- ./claimer pid "$job"
		expect_text "$output" 'error' 'takes%20only'
	done
	for who in user=root json=/owned also-cgroup=/sys/fs/cgroup; do
		run as "$ALICE" ./claimer say "run $who"
		expect_text "$output" 'error' 'own%20command%20line'
	done
	run as "$ALICE" ./claimer say 'tell status=0 unguarded'
	expect_text "$output" 'error' 'no%20job'
	touch go
	finish "$job"
	expect_ok '.procs.peak == 1'
}

@test "a user's jobs are limited, and that leaves room for others" {
	cp "$WORKLOADS/claimer" .
	start_agent
	run as "$ALICE" ./claimer many 129
	[[ ${lines[127]} == ok* ]]
	expect_text "${lines[128]}" 'at%20most%20128%20jobs%20of%20one%20user'
	job "$BOB" -- true
	expect_ok
	eventually has_metric 'bursar_jobs 0'
}

@test "a run inside a job cannot loosen it, and one that outlives it keeps its own budget" {
	start_agent
	job "$ALICE" --cpu 100ms -- "$BURSAR" run --cpu 1h --enforce report --release act -- "$ACT" loop
	expect_over cpu '.cpu_ns | within(ms(100); ms(100) + slack)'
	no_survivors
	job "$ALICE" -- sh -c '"$0" run --cpu 50ms --json inner.json -- "$1" mark in await go loop \
		>/dev/null 2>&1 & "$1" await in' "$BURSAR" "$ACT"
	expect_ok '[.leftovers[].comm] | sort == ["act", "bursar", "bursar-guard", "signal-witness"]'
	touch go
	eventually no_survivors
	REPORT=inner.json expect '.budget.exceeded == "cpu"'
}

@test "the policy's defaults and maxima go by user, cgroup and command" {
	policy '[default]' 'wall = 1h' 'max-fds = 500' \
		'[maximum]' "user = $BOB" 'cpu = 100ms' \
		'[maximum here]' "cgroup = ${FENCE##*/}" 'max-procs = 40' \
		'[maximum elsewhere]' 'cgroup = /elsewhere' 'max-procs = 2' \
		'[default naps]' 'command = sleep' 'blocked = 50ms'
	start_agent
	job "$ALICE" --wall 2h -- true
	expect_ok '.budget.limits | [.wall, .fds, .procs, .cpu, .blocked] == [ms(7200000), 500, 40, null, null]'
	job "$ALICE" -- sleep 60
	expect_over blocked '.hang.threads[0].comm == "sleep"'
	expect_valid
	job "$BOB" --cpu 1h --scale 100 --enforce report -- "$ACT" loop
	expect_over cpu '.budget.limits.cpu == ms(100)' '.budget.by | calls("step_loop")'
	expect_text "$stderr" 'allows less than was asked for: cpu' "set by the agent's policy"
	has_metric 'bursar_job_breaches_total{budget="cpu"} 1'
}

@test "what a job leaves behind stays under the operator's budget" {
	policy '[maximum]' 'cpu = 200ms'
	start_agent
	job "$ALICE" -- "$ACT" daemon [ hang ]
	expect_ok '.leftovers[0].action == "killed"'
	job "$ALICE" --leftovers keep -- "$ACT" daemon [ await go loop ]
	expect_ok '.leftovers[0].action == "kept"'
	touch go
	eventually no_survivors
	await_event verdict 3
	expect_event verdict '.kind == "leftovers"' '.exceeded == "cpu"'
}

# with_sudo COMMAND...: as `nobody`, who may run act as root in a mount namespace of this test's own.
with_sudo() {
	printf '%s\n' 'Defaults !fqdn, !pam_acct_mgmt, !pam_session, !syslog' \
		"nobody ALL=(root) NOPASSWD: $ACT" >sudoers
	chmod 440 sudoers
	fenced unshare --mount sh -c 'mount --bind sudoers /etc/sudoers && exec "$@"' - \
		setpriv --reuid nobody --regid nogroup --clear-groups "$@"
}

@test "under sudo a job stays accounted: the operator's budget stops it, its own does not" {
	need sudo
	policy '[maximum]' 'cpu = 600ms'
	start_agent
	run --separate-stderr with_sudo "$BURSAR" run --json "$REPORT" -- sudo "$ACT" name secret loop 3>&-
	expect_over cpu '.cpu_ns | within(ms(600); ms(600) + slack)' '.budget.by == null' \
		'[.processes[].comm] | index("secret") == null'
	no_survivors

	run --separate-stderr with_sudo "$BURSAR" run --json "$REPORT" --cpu 200ms -- sh -c \
		'sudo -b "$0" detach mark root await go loop; "$0" await root loop' "$ACT" 3>&-
	expect_over cpu
	alive "$(<root)"
	touch go
	eventually no_survivors

	run --separate-stderr with_sudo "$BURSAR" run --json "$REPORT" --release name=secret -- sh -c \
		'sudo -b "$0" detach name secret mark daemon hang; "$0" await daemon' "$ACT" 3>&-
	expect_ok '.released == []' '[.leftovers[].comm] | unique == [null]'
}

@test "HUP reloads the policy, and a bad one leaves the old in force" {
	policy '[maximum]' 'max-fds = 100'
	start_agent
	policy '[maximum]' 'max-fds = 200' 'cpu = fast'
	kill -HUP "$AGENT"
	await_event reload_failed
	expect_event reload_failed '.error | test("agent.ini:3: .*fast")'
	has_metric 'bursar_policy_stale 1'
	job "$ALICE" -- true
	expect_ok '.budget.limits.fds == 100'
	policy '[maximum]' 'max-fds = 200'
	kill -HUP "$AGENT"
	await_event reloaded
	has_metric 'bursar_policy_stale 0'
	job "$ALICE" -- true
	expect_ok '.budget.limits.fds == 200'
}

@test "on TERM the agent sees its jobs out, spans and nested runs too, beside its successor" {
	start_agent
	local old=$AGENT job
	start_job "$ALICE" --cpu 10s -- sh -c '"$1" mark in await go &&
		"$0" span late -- true && "$0" run --quiet -- "$1" spin 50' "$BURSAR" "$ACT"
	job=$STARTED
	marked in
	run "$BURSAR" serve --listen none
	expect_status 125
	expect_text "$output" 'is taken'
	kill -TERM "$old"
	await_event draining
	LOG=$PLACE/successor start_agent
	job "$BOB" -- true
	expect_ok
	rm "$REPORT"
	touch go
	finish "$job"
	expect_ok '.spans[0] | .name == "late" and .verdict == "ok"' '.cpu_ns | at_least(ms(50))'
	finish "$old"
	expect_status 0
	job "$BOB" -- true
	expect_ok
}

@test "a successor can take the socket first, and the old agent's exit leaves it there" {
	start_agent
	local old=$AGENT
	run "$BURSAR" serve --take-over --listen "${URL#*//}"
	expect_status 125
	expect_text "$output" 'cannot listen at 127.0.0.1'
	run as "$ALICE" "$BURSAR" doctor
	expect_status 0
	expect_text "$output" 'need no sudo'
	LOG=$PLACE/successor start_agent --take-over
	kill -TERM "$old"
	finish "$old"
	job "$ALICE" -- true
	expect_ok
	LOG=$PLACE/successor has_event verdict
}

@test "if the agent dies, a span under a budget ends its tree, and nothing else" {
	policy '[default]' "user = $BOB" 'if-agent-dies = continue'
	start_agent
	local spans=() span
	start as "$ALICE" "$BURSAR" span own --cpu 1h -- "$ACT" daemon [ mark a hang ] mark a hang
	spans+=("$STARTED")
	start as "$ALICE" sh -c '"$1" mark elder hang & exec "$0" span late --cpu 1h -- "$1" mark a hang' \
		"$BURSAR" "$ACT"
	spans+=("$STARTED")
	start as "$BOB" "$BURSAR" span lenient --cpu 1h -- "$ACT" mark b await go mark b
	marked a 3
	marked b
	marked elder
	kill -KILL "$AGENT"
	for span in "${spans[@]}"; do
		finish "$span"
		expect_status 125
	done
	# shellcheck disable=SC2046 # three PIDs
	eventually gone $(<a)
	alive "$(<elder)"
	touch go
	marked b 2
}

@test "if the agent dies, jobs under a budget end with 125, unless the policy lets them go on" {
	policy '[default]' "user = $BOB" 'if-agent-dies = continue'
	start_agent
	local budgeted lenient free
	REPORT=$PLACE/budgeted start_job "$ALICE" --cpu 1h --junit junit --html html -- \
		"$ACT" daemon [ mark a hang ] mark a hang
	budgeted=$STARTED
	REPORT=$PLACE/lenient start_job "$BOB" --cpu 1h -- "$ACT" mark b await go
	lenient=$STARTED
	REPORT=$PLACE/free start_job "$ALICE" -- "$ACT" mark c await go exit 3
	free=$STARTED
	marked a 2
	marked b
	marked c
	kill -KILL "$AGENT"
	finish "$budgeted"
	expect_status 125
	REPORT=budgeted expect '.verdict == "incomplete"' '.exit_status == 125'
	grep -q 'the agent went away' junit
	grep -q 'the agent went away' html
	expect_valid budgeted
	# shellcheck disable=SC2046 # two PIDs
	gone $(<a)
	touch go
	finish "$lenient"
	expect_status 0
	REPORT=lenient expect '.verdict == "incomplete"' '.command_exit == 0'
	finish "$free"
	expect_status 3
	job "$ALICE" -- true
	expect_status 125
	expect_text "$stderr" 'Is the agent running?'
	start_agent
	[[ $(find run -type s | wc -l) == 2 ]]
}

@test "a job that kills its client and its guardian is ended by the agent" {
	start_agent
	start_job "$ALICE" --cpu 1h -- "$ACT" fork 1 [ hang ] mark in hang
	marked in
	local guardian
	guardian=$(stat_field "$(<in)" 4)
	kill -STOP "$STARTED"
	kill -KILL "$guardian" "$STARTED"
	eventually no_survivors
	await_event verdict
	expect_event verdict '.verdict == "incomplete"'
}

@test "a client in other PID and network namespaces is served" {
	start_agent
	run --separate-stderr fenced unshare --pid --net --fork --mount-proc \
		setpriv --reuid "$ALICE" --regid "$ALICE" --clear-groups \
		"$BURSAR" run --json "$REPORT" -- "$BURSAR" span inner --cpu 50ms -- "$ACT" loop 3>&-
	expect_status 124
	expect '.spans[0].verdict == "over_budget"'
}

@test "a report names no outsider of another user, and from a container none at all" {
	local pinned=(taskset -c 0) in_container=(unshare --pid --fork --mount-proc)
	start_agent
	start as "$ALICE" "${pinned[@]}" "$ACT" name hers mark hers loop
	start as "$BOB" "${pinned[@]}" "$ACT" name his mark his loop
	marked hers
	marked his
	job "$ALICE" -- "${pinned[@]}" "$ACT" spin 100
	expect_ok '[.starvation.culprits[].comm] | index("hers") != null and index("his") == null' \
		'.starvation.other_ns | at_least(ms(20))'
	run --separate-stderr fenced "${in_container[@]}" \
		setpriv --reuid "$ALICE" --regid "$ALICE" --clear-groups \
		"$BURSAR" run --json "$REPORT" -- "${pinned[@]}" "$ACT" spin 100 3>&-
	expect_ok '.starvation.culprits == []' '.starvation.other_ns | at_least(ms(40))'
}

@test "one user cannot take all connections or all accounts" {
	cp "$WORKLOADS/claimer" .
	start_agent
	local i
	for i in 1 2 3; do
		start as "$ALICE" ./claimer spans 128 >"spans$i"
		marked "spans$i" 128
	done
	[[ $(cat spans? | grep -c ^ok) == 384 ]]
	run as "$ALICE" "$BURSAR" span more -- true
	expect_status 125
	expect_text "$output" 'a user can have at most 384 spans'

	# Clients get half of the agent's fds, and one user half of those.
	prlimit --pid "$AGENT" --nofile=$((4 * 384))
	job "$ALICE" -- true
	expect_status 125
	expect_text "$stderr" 'one user is limited to 384 connections'
	job "$BOB" -- "$BURSAR" span his -- true
	expect_ok '.spans[0].verdict == "ok"'
}

@test "an HTTP request that trickles in is cut off" {
	start_agent
	local link
	exec {link}<>"/dev/tcp/127.0.0.1/${URL##*:}"
	printf 'GET /metrics HTTP/1.1\r\nSlow: ' >&"$link"
	has_metric 'bursar_jobs 0'
	eventually is_cut_off "$link"
	exec {link}<&-
}

is_cut_off() {
	read -rt 0 -u "$1" || ! printf x >&"$1"
}

@test "the agent tells systemd when its socket is there" {
	start python3 -c 'import os, socket
told = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
told.bind("notify")
print(told.recv(100).decode(), os.path.exists(os.environ["BURSAR_AGENT"]))' >told
	eventually test -S notify
	NOTIFY_SOCKET=$PLACE/notify start_agent
	marked told
	[[ $(<told) == 'READY=1 True' ]]
}

@test "outside any run, span and libbursar find the agent, and check needs none" {
	cp "$WORKLOADS/spanner" .
	start_agent
	run as "$ALICE" "$BURSAR" span leaky -- "$ACT" open 1
	expect_status 123
	expect_text "$output" step_open
	run as "$ALICE" ./spanner clean fd
	expect_text "$output" 'clean: ok' 'fd: leak' leak_fd
	start as "$ALICE" "$ACT" mark in await go open 1 mark in hang
	marked in
	(as "$ALICE" "$BURSAR" baseline --quiet --pid "$(<in)" --json before)
	touch go
	marked in 2
	run as "$ALICE" "$BURSAR" check before --settle 0
	expect_status 123
	eventually has_metric 'bursar_jobs 0'
}

@test "a log that nobody reads holds up no job" {
	mkfifo pipe
	exec 8<>pipe
	dd if=/dev/zero of=pipe bs=4096 oflag=nonblock 2>/dev/null || true
	start "$BURSAR" serve --listen none >pipe
	eventually test -S "$BURSAR_AGENT"
	job "$ALICE" --blocked 50ms -- "$ACT" hang
	expect_over blocked
	exec 8<&-
}

#!/usr/bin/env bats
# `run --sudo` and the GitHub action, as an ordinary user with real sudo and no agent.
# shellcheck disable=SC2154 # bats sets stderr
load helpers
load agent
load sudo

setup() {
	set_up_agent
	sudoers 'nobody ALL=(root) NOPASSWD: ALL'
}

teardown() {
	clean_up_agent
}

sudo_run() {
	rm -f "$REPORT"
	run --separate-stderr as_sudoer "$BURSAR" run --sudo --json "$REPORT" "$@" 3>&-
}

# start_step COMMANDS: the action's main step, as the runner starts it from action.yml.
start_step() {
	rm -rf ready out outputs
	cp "$ROOT/user/packaging/action/run" .
	sed -n '$s/^ *run: //p' "$ROOT/user/packaging/action/action.yml" >step
	INPUT_OPTIONS='--cpu 1h' INPUT_RUN=$1 INPUT_REPORTS=out INPUT_DIRECTORY=. PATH=$PWD:$PATH \
		GITHUB_ACTION_PATH=$PWD GITHUB_OUTPUT=$PWD/outputs \
		start as_sudoer env --default-signal bash -eo pipefail step
	REPORT=$PWD/out/report.json
	marked ready
}

@test "--sudo leaves the command its user, environment, fds, limits and input" {
	mkdir venv
	cat >venv/describe <<-'END'
		#!/bin/sh
		cat
		ls /proc/self/fd
		env | grep -vE '^(BURSAR_SOCKET|_)=' | sort
		grep -E '^(Sig(Blk|Ign)|Cap|[UG]id|Groups|Umask|NoNewPrivs|NSsid)' /proc/self/status
		cat /proc/self/limits
		nice
	END
	chmod -R a+rx venv
	export PATH=$PWD/venv:$PATH VIRTUAL_ENV=$PWD/venv LD_LIBRARY_PATH=/opt/lib CI=yes
	ulimit -Sn 500
	(as_sudoer describe) 7</dev/null <<<input >alone
	(as_sudoer "$BURSAR" run --sudo --json "$REPORT" -- describe) 7</dev/null <<<input >accounted
	diff alone accounted
	expect '.verdict == "ok"' '.cpu_ns > 0'
	[[ $(stat -c %U "$REPORT") == nobody ]]
	eventually no_survivors
}

@test "--sudo has all of root's options, leaks with stacks, spans and releases" {
	cp "$WORKLOADS/leaky" .
	sudo_run --leaks --capacity 100 --fd-source syscall -- ./leaky spawn
	expect_status 123
	expect '.leaks.fds | length == 60' '.leaks.fds[] | calls("main")' '.host.fd_source == "syscall"'
	expect_text "$stderr" start_helper
	sudo_run --cpu 1h --release exe=sleep -- sh -c \
		'sleep 1000 >&- 2>&- & env -i "$0" span s --cpu 50ms -- "$1" loop' "$BURSAR" "$ACT"
	expect_status 124
	expect '.spans[0].verdict == "over_budget"' '.released | length == 1'
	alive "$(field '.released[0].pid')"
}

@test "--sudo: a budget also ends what the job runs as root" {
	sudo_run --cpu 300ms -- sudo "$ACT" daemon [ hang ] loop
	expect_over cpu
	eventually no_survivors
}

@test "--sudo: signals and keys give the same trace as without bursar" {
	cp "$WORKLOADS/signal_log" "$ROOT/tests/workloads/signal_scenarios.py" .
	run as_sudoer /usr/bin/python3 signal_scenarios.py ./signal_log 300 4 "$BURSAR" run --sudo --quiet --
	expect_text "$output" '4 of 4 the same'
}

@test "--sudo leaves what was typed ahead, and the terminal, to the command" {
	need script
	SHELL=/bin/sh run as_sudoer script -qec 'tty >alone; stty -g >>alone
		./bursar run --sudo --quiet -- sh -c "tty; stty -g; head -1" >accounted' /dev/null \
		< <(echo hello && marked accounted 3)
	[[ $(<accounted) == "$(<alone)"$'\nhello' ]]
}

@test "--sudo: if either half is killed under a budget, the job ends and no process is left" {
	start as_sudoer "$BURSAR" run --sudo --cpu 1h -- sudo "$ACT" daemon [ mark a hang ] hang
	marked a
	kill -KILL "$STARTED"
	eventually no_survivors

	start as_sudoer "$BURSAR" run --sudo --cpu 1h --json "$REPORT" -- "$ACT" daemon [ mark b hang ] hang
	marked b
	kill -KILL "$(pgrep -P "$STARTED" -u root)"
	finish "$STARTED"
	expect_status 125
	expect '.verdict == "incomplete"' '.unmeasured[0] | contains("the tree was ended")'
	eventually no_survivors
}

@test "a process that the guardian may not kill is reported as a survivor" {
	start as_sudoer "$BURSAR" run --sudo --cpu 1h --json "$REPORT" -- sh -c \
		'sudo "$0" daemon [ mark root hang ]; exec "$0" fork 1 [ mark own hang ] hang' "$ACT" 2>said
	marked own
	marked root
	kill -KILL "$(pgrep -P "$STARTED" -u root -x bursar)"
	finish "$STARTED"
	expect_status 125
	expect '.unmeasured[0] | contains("could not be killed")'
	expect_text "$(<said)" "1 of the job's processes could not be killed"
	alive "$(<root)"
	gone "$(<own)"
}

@test "without --sudo the error names it; a sudo that refuses or is missing starts nothing" {
	run -125 as_sudoer "$BURSAR" run -- touch started
	expect_text "$output" 'bursar run --sudo'
	run -125 as_sudoer env PATH=/nowhere "$BURSAR" run --sudo -- /bin/touch started
	expect_text "$output" 'cannot run sudo'
	sudoers 'nobody ALL=(root) NOPASSWD: /bin/true' 'Defaults !authenticate'
	sudo_run -- touch started
	expect_status 125
	expect_text "$stderr" 'not allowed' 'sudo did not run bursar as root'
	[[ ! -e started ]]
}

@test "--sudo runs no sudo as root, or where an agent takes the job" {
	run -0 fenced env PATH=/nowhere "$BURSAR" run --sudo -- /bin/true
	start_agent
	run -0 as_sudoer env PATH=/nowhere "$BURSAR" run --sudo -- /bin/true
	await_event verdict
}

@test "the action passes a cancel on to the job, and the report is written" {
	start_step './act catch 2 mark ready hang; touch reached'
	kill -INT "$STARTED"
	finish "$STARTED"
	expect_status 2
	expect '.interrupted == 2' '.command_exit == 2'
	[[ $(<outputs) == verdict=failed && -s out/report.html && ! -e reached ]]

	start_step "trap '' TERM; trap 'echo >interrupted' INT; ./act ignore 2 mark ready hang &
		until wait; do :; done"
	kill -INT "$STARTED"
	marked interrupted
	kill -TERM "$STARTED"
	finish "$STARTED"
	expect_status 137
	expect '.interrupted == 15' '.command_exit == 137'
	eventually no_survivors
}

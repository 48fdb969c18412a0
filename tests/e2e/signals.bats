#!/usr/bin/env bats
# Signals, keys and job control: the command and its parent see what they would without bursar.
# SCENARIOS=200 SEED=1000 plays more and other scenarios.
load helpers
load agent

setup() {
	set_up_agent
	cp "$WORKLOADS/signal_log" "$ROOT/tests/workloads/signal_scenarios.py" .
	PLAY=(/usr/bin/python3 signal_scenarios.py ./signal_log)
	SCENARIOS=${SCENARIOS:-8} SEED=${SEED:-0}
	SAME="$SCENARIOS of $SCENARIOS the same"
}

teardown() {
	clean_up_agent
}

# in_terminal SCRIPT: bash runs it with job control on a new terminal, which gets our stdin.
in_terminal() {
	need script
	echo "$1" >script.sh
	SHELL=/bin/sh fenced timeout -s KILL "$PATIENCE" env --default-signal script -qec 'exec bash -m script.sh' /dev/null
}

@test "run: seeded signals and keys give the same trace as without bursar" {
	run fenced "${PLAY[@]}" "$SEED" "$SCENARIOS" "$BURSAR" run --quiet --cpu 1h --leftovers keep \
		--enforce report --
	expect_text "$output" "$SAME"
}

@test "run through the agent: the same trace" {
	start_agent
	run as "$ALICE" "${PLAY[@]}" $((SEED + 100)) "$SCENARIOS" "$BURSAR" run --quiet --
	expect_text "$output" "$SAME"
}

@test "span: the same trace" {
	account -- "${PLAY[@]}" $((SEED + 200)) "$SCENARIOS" "$BURSAR" span s --leaks=none --
	expect_text "$output" "$SAME"
}

@test "the comparison tells a wrapper that passes nothing on" {
	run fenced "${PLAY[@]}" 2 1 sh -c 'trap "" HUP INT QUIT TERM; "$@" <&0 & wait' -
	expect_status 1
	expect_text "$output" '0 of 1 the same'
}

@test "timeout's signal to its child and then to the group arrives once" {
	mkfifo orders
	start fenced timeout 1h "$BURSAR" run --json "$REPORT" -- ./signal_log 7 8 7>log 8<>orders
	marked log
	kill -ALRM "$STARTED"
	# Each gets timeout's TERM and CONT. What bursar passes on arrives in order, and 35 is last.
	marked log 5
	kill -35 "$(pgrep -P "$STARTED")"
	eventually grep -q P35 log
	printf 'x\3' >orders
	finish "$STARTED"
	[[ $(grep 15- log | sort | xargs) == 'C15- P15-' ]]
	expect '.interrupted == 15' '.command_exit == 3'
}

@test "INT to the group breaks off a shell's loop, after the report is written" {
	start fenced env --default-signal bash -c \
		'for i in 1 2 3; do "$0" run --json "$1" -- "$2" mark ready hang; touch "went on"; done' \
		"$BURSAR" "$REPORT" "$ACT"
	marked ready
	kill -INT -- "-$STARTED"
	finish "$STARTED"
	expect_status 130
	[[ ! -e 'went on' ]]
	expect '.interrupted == 2' '.command_exit == 130' '.exit_status == 130'
}

@test "a command that stops itself gives the prompt back, and fg resumes it" {
	local stops="sh -c 'kill -TSTP \$\$; exit 7'"
	run in_terminal "./bursar run --quiet -- $stops; echo stopped \$?; fg; echo ended \$?
		./bursar run --quiet -- ./bursar span s -- $stops; echo span \$?; fg; echo again \$?"
	expect_text "$output" 'stopped 148' 'ended 7' 'span 148' 'again 7'
}

@test "without job control a command that stops itself does not stop bursar, or its deadline" {
	run fenced setsid --wait "$BURSAR" run --json "$REPORT" --deadline 1s -- sh -c 'kill -STOP $$'
	expect_over deadline
	# In a script, the shell that has the terminal would not hear of it.
	run in_terminal "sh -c './bursar run --json report.json --wall 500ms -- \
		sh -c \"kill -TSTP \\\$\\\$\"; exit'"
	expect_over wall
}

@test "a command that makes a process group of its own still reads the terminal" {
	run in_terminal './bursar run --quiet -- timeout 1h sh -c "read line; echo \$line >typed"; exit' \
		< <(echo hello && marked typed)
	expect_status 0
	[[ $(<typed) == hello ]]
}

@test "a signal to every process named bursar reaches the command" {
	start_account -- "$ACT" catch 15 mark ready hang
	marked ready
	# shellcheck disable=SC2046 # several PIDs
	kill -TERM "$STARTED" $(pgrep -P "$STARTED" bursar) $(pgrep -P "$STARTED" -f bursar)
	finish "$STARTED"
	expect_status 15
}

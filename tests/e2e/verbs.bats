#!/usr/bin/env bats
# The socket's verbs in seeded random sequences. FUZZ_SEED and FUZZ_WORKERS make another or a longer run.
load helpers
load agent
load schema

FUZZER=(/usr/bin/python3 verb_fuzzer.py "${FUZZ_SEED:-1}" "${FUZZ_WORKERS:-12}")
SPAN_VERBS='["begin", "counts", "end", "hello", "known", "pause", "reopen", "resident", "resume", "sample", "soak", "stop", "tally", "validate"]'

setup() {
	set_up_agent
	need /usr/bin/python3
	cp "$ROOT/tests/workloads/verb_fuzzer.py" .
}

teardown() {
	clean_up_agent
}

@test "a run answers any sequence of verbs, and records each span once" {
	account --quiet --user nobody --leaks=all --fd-source "$FD_SOURCE" -- "${FUZZER[@]}"
	TRUTH=$output expect '.command_exit == 0' "truth | map(strings) | unique == $SPAN_VERBS" \
		'[.spans[].id] | sort | . == [range(1; length + 1)] and length >= (truth | map(numbers) | max)' \
		'truth | map(numbers) | length > 100 and length == (unique | length)'
	expect_valid
}

reload_until_gone() {
	local round=0
	while alive "$1"; do
		policy '[maximum]' 'cpu = 1h' '[watch fuzzed]' "command = fuzzed$$" "user = $ALICE" \
			"max-fds = $((++round % 2 + 5))" 'warm-up = 0' 'every = 100ms' 'settle = 0'
		kill -HUP "$AGENT"
		await_event reloaded "$((++RELOADS))"
	done
}

# The kinds that clients make the agent open. Each symbol helper has a socket and a pidfd.
count_fds() {
	local open helpers
	open=$(find "/proc/$AGENT/fd" -lname '*pidfd*' -o -lname 'socket:*' -o -lname '/proc/*' | wc -l)
	helpers=$(cat "/proc/$AGENT"/task/*/children | wc -w)
	echo $((open - 2 * helpers))
}

has_fds() {
	(($(count_fds) <= $1))
}

@test "the agent answers any sequence of verbs, keeps nothing of them, and goes on judging" {
	policy '[maximum]' 'cpu = 1h'
	start_agent
	REPORT=$PLACE/bystander start_job "$BOB" --cpu 300ms -- "$ACT" mark in await go loop
	local bystander=$STARTED in_job fds RELOADS=0
	marked in
	fds=$(count_fds)
	for in_job in '' "$BURSAR run --quiet --json $REPORT --leaks=all --"; do
		# shellcheck disable=SC2086 # words
		start as "$ALICE" $in_job "${FUZZER[@]}" "fuzzed$$" >>said
		reload_until_gone "$STARTED"
		finish "$STARTED"
		[[ $in_job ]] || expect_status 0
	done
	TRUTH=$(sort -u said) expect '.command_exit == 0' \
		"truth | map(strings) | sort == ($SPAN_VERBS + [\"await\", \"run\", \"terms\"] | sort)"
	expect_valid

	policy '[maximum]' 'cpu = 1h'
	kill -HUP "$AGENT"
	eventually has_metric 'bursar_jobs 1'
	eventually has_metric 'bursar_connections 1'
	eventually has_fds "$fds"
	touch go
	finish "$bystander"
	REPORT=$PLACE/bystander expect_over cpu '.cpu_ns | within(ms(300); ms(300) + slack)' '.spans == []'
	kill -TERM "$AGENT"
	finish "$AGENT"
	expect_status 0
}

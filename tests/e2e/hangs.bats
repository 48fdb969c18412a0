#!/usr/bin/env bats
# What --stall and --blocked take for a hang, and what they must not.
load helpers
load jobs

@test "one stopped member does not excuse the others, and is named" {
	local budget
	for budget in blocked stall; do
		account "--$budget" 500ms -- bash -c 'sleep 99 & echo $! >pid; kill -STOP $!; sleep 98'
		expect_over "$budget" "any(.hang.threads[]; .pid == $(<pid) and .state == \"stopped\")"
		expect_text "$stderr" "(pid $(<pid)): stopped"
	done
	account --stall 500ms -- bash -c 'sleep 99 & kill -STOP $$'
	expect_over stall
}

@test "a stop of the command's whole process group is excused, though a daemon sleeps on" {
	start_account --blocked 1s --stall 1s --leftovers kill --settle 0 -- \
		"$ACT" daemon [ hang ] mark pid spin-until go
	marked pid
	kill -STOP "$(<pid)"
	sleep 1.5
	touch go
	kill -CONT "$(<pid)"
	finish "$STARTED"
	expect_ok '.stopped_ns | at_least(ms(1200))' '.longest_stall_ns | below(ms(1000))'
}

@test "every kind of progress passes --stall, with all hooks and under --track cpu" {
	start_server
	run_jobs passes "${#HEALTHY[@]}" --stall 1s
	run_jobs passes "${#HEALTHY[@]}" --stall 1s --track cpu
}

@test "every kind of hang is stopped by --stall, with all hooks and under --track cpu" {
	start_server
	run_jobs hangs "${#HUNG[@]}" --stall 1s
	run_jobs hangs "${#HUNG[@]}" --stall 1s --track cpu
}

# bats test_tags=vm
@test "a download is progress, and an event loop's own wake-ups are not" {
	start_server
	account --stall 1s -- "$WAITER" download port 2000 100 0
	expect_ok '.wall_ns | at_least(ms(1900))'
	account --stall 1s -- "$WAITER" tick 50
	expect_over stall '.hang.polling.wakeups | at_least(3)' '.hang.threads[0].polls'
}

@test "the report of a poll says with what" {
	account --stall 1s -- sh -c 'until grep -qs up state; do sleep 0.1; done'
	expect_over stall '[.hang.polling.commands[] | select(.count > 2) | .comm] | sort == ["grep", "sleep"]'
	expect_text "$stderr" "It polls: since its last progress it started" " grep "
	account --stall 300ms -- "$ACT" sleep 10 sleep 10 sleep 10 read-pipe
	expect_over stall '.hang.polling == null' '.hang.threads[0].polls == false'
}

@test "a span that begins or ends is progress" {
	account --stall 1s -- sh -c 'for i in 1 2 3 4 5 6 7 8; do "$1" span t -- sleep 0.2; done' sh "$BURSAR"
	expect_ok '.spans | length == 8'
}

@test "sleep while a released daemon computes for the job is no stall, unless the daemon hangs too" {
	cp "$ACT" daemon
	fence
	account --stall 700ms --release daemon -- sh -c './daemon spin 1500 | cat'
	expect_ok '.released | length == 1' '.wall_split.blocked_ns | at_least(ms(1200))'
	account --stall 700ms --release daemon -- sh -c './daemon hang | cat'
	expect_over stall '.released | length == 1'
}

@test "a local server's wait for a CPU uses up neither budget" {
	local family
	start_hogs 6
	start_server taskset -c "$CPU"
	for family in tcp unix; do
		account --blocked 1s --stall 1s -- "$WAITER" ask port "$family" 300
		expect_ok '.wall_split.blocked_ns | at_least(ms(1500))'
	done
}

@test "a server that is busy for another client excuses no hang" {
	start_server
	start "$WAITER" ask port tcp 20000
	account --stall 500ms --wall 15s -- "$WAITER" ask port tcp -1
	expect_over stall
}

@test "every report has the longest stretch without progress, and a --stall above it passes" {
	local job='sleep 0.3; echo one; sleep 1; echo two; sleep 0.3'
	account -- bash -c "$job"
	expect_ok '.longest_stall_ns | within(ms(950); ms(1500))'
	expect_text "$stderr" "without progress"
	account --stall "$(field '.longest_stall_ns / 1e6 + 200 | floor')ms" -- bash -c "$job"
	expect_ok
	account -- bash -c '(sleep 2; : >done) & until [ -e done ]; do sleep 0.05; done'
	expect_ok '.wall_split.blocked_ns | at_least(ms(500))' '.longest_stall_ns > 0.7 * .wall_split.blocked_ns'
	account -- "$ACT" spin 500
	expect_ok '.longest_stall_ns | below(ms(400))'
}

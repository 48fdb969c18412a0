#!/usr/bin/env bats
# Each budget of `run`: when it fires, and when it must not.
load helpers

# bats test_tags=vm
@test "--cpu stops a loop that makes no system call, never early, and shows its stack" {
	account --cpu 300ms -- "$ACT" mark pid loop
	expect_over cpu '.cpu_ns | within(ms(300); ms(300) + slack)' '.command_exit == 137' \
		".budget.by | .pid == $(<pid) and calls(\"step_loop\") and calls(\"main\")"
	expect_text "$stderr" --cpu step_loop
}

# bats test_tags=vm
@test "--cpu is for the whole tree, not for each of four children" {
	fence
	account --cpu 500ms -- "$ACT" fork 4 [ loop ] wait
	expect_over cpu '.cpu_ns | within(ms(500); ms(500) + slack)'
	no_survivors
}

# bats test_tags=vm
@test "--cpu stops a chain of children that each live 2 ms" {
	fence
	account --cpu 500ms -- "$ACT" fork 1 [ relay 2 ] hang
	expect_over cpu '.cpu_ns | within(ms(500); ms(500) + slack)' '.procs.created > 10'
	no_survivors
}

@test "--cpu stops a real-time loop" {
	need root chrt
	chrt --fifo 1 true || cannot "real-time scheduling is not allowed here"
	account --cpu 200ms -- chrt --fifo 1 "$ACT" spin 3000
	expect_over cpu '.cpu_ns | within(ms(200); ms(200) + slack)'
}

@test "a job under all its budgets is left alone" {
	account --cpu 2s --blocked 20s --stall 20s --wall 100s --deadline 200s \
		--max-fds 100 --max-threads 4 --max-procs 3 --max-rss 100M -- \
		"$ACT" fork 2 [ spin 50 await go ] thread 1 [ await go ] open 10 mark go wait
	expect_ok '.budget.limits.cpu == ms(2000)' '.budget.limits.deadline == ms(170000)'
}

# bats test_tags=vm
@test "--blocked adds up separate sleeps" {
	account --blocked 400ms -- "$ACT" repeat 200 [ sleep 100 spin 10 ]
	expect_over blocked '.wall_split.blocked_ns | at_least(ms(400))'
}

@test "--blocked does not count time during which one member works" {
	account --blocked 300ms -- "$ACT" thread 3 [ hang ] fork 1 [ spin 700 ] audit
	expect_ok '.wall_split.blocked_ns | below(ms(300))'
}

# bats test_tags=vm
@test "a job that is stopped for longer than --blocked and then resumed is not killed" {
	start_account --blocked 500ms --stall 500ms -- "$ACT" mark pid spin-until go
	marked pid
	kill -TSTP -- "-$STARTED"
	is_stopped() {
		[[ $(stat_field "$1" 3) == T ]]
	}
	eventually is_stopped "$(<pid)"
	sleep 1
	touch go
	kill -CONT -- "-$STARTED"
	finish "$STARTED"
	expect_ok '.stopped_ns | at_least(ms(900))'
}

@test "--stall passes a job that sleeps now and then" {
	account --stall 500ms -- "$ACT" repeat 8 [ sleep 100 spin 30 ]
	expect_ok '.wall_split.blocked_ns | at_least(ms(700))'
}

@test "--stall fires on a job that only polls" {
	account --stall 400ms -- "$ACT" spin 100 await never
	expect_over stall '.wall_ns | at_least(ms(490))'
}

@test "--wall fires whether the job works or sleeps" {
	account --wall 300ms -- "$ACT" repeat 1000 [ spin 10 sleep 10 ]
	expect_over wall '.wall_ns | at_least(ms(300))'
}

@test "--deadline fires a quarter early" {
	account --deadline 800ms -- "$ACT" hang
	expect_over deadline '.budget.limits.deadline == ms(600)' '.budget.at_ns | at_least(ms(600))' \
		'.hang.kind == "hang"'
}

# bats test_tags=vm-fds
@test "--max-fds is for the whole tree" {
	fence
	account --max-fds 100 -- "$ACT" fork 3 [ open 40 hang ] hang
	expect_over fds '.fds.peak | within(101; 140)'
	no_survivors
}

# bats test_tags=vm-fds
@test "--max-fds counts a table that threads share once, and forgets closed fds" {
	account --max-fds 43 -- "$ACT" close repeat 5 [ open 40 thread 8 [ sleep 10 ] wait close ]
	expect_ok '.fds.peak == 43'
}

@test "--max-fds counts the copies that fork makes" {
	account --max-fds 100 -- "$ACT" open 40 fork 2 [ hang ] hang
	expect_over fds
}

# bats test_tags=vm
@test "--max-threads fires on the first thread too many" {
	account --max-threads 8 -- "$ACT" thread 7 [ hang ] mark fitted thread 1 [ hang ] hang
	expect_over threads '.threads.peak == 9'
	[[ -e fitted ]]
}

# bats test_tags=vm
@test "--max-procs fires on the first process too many" {
	fence
	account --max-procs 8 -- "$ACT" fork 7 [ hang ] mark fitted fork 1 [ hang ] hang
	expect_over procs '.procs.peak == 9'
	[[ -e fitted ]]
	no_survivors
}

# bats test_tags=vm
@test "--max-rss spares a large process that forks or spawns" {
	account --max-rss 150M -- "$ACT" allocate 100 fork 2 [ sleep 400 ] spawn 400 wait
	expect_ok
}

# bats test_tags=vm
@test "--max-rss fires once the child has its own copy" {
	account --max-rss 150M -- "$ACT" allocate 100 split hang
	expect_over rss '.rss.peak_bytes | at_least(150 * 1048576)'
}

@test "--enforce report records the breach, signals nothing and keeps the status" {
	account --enforce report --cpu 100ms --max-procs 2 -- "$ACT" spin 300 fork 3 [ sleep 50 ] wait exit 7
	expect_status 7
	expect '.budget.exceeded == "cpu"' '.command_exit == 7' '.cpu_ns | at_least(ms(300))'
}

@test "--scale and BURSAR_SCALE multiply --cpu" {
	account --cpu 100ms --scale 10 -- "$ACT" spin 300
	expect_ok '.budget.scale == 10' '.budget.limits.cpu == ms(1000)'
	BURSAR_SCALE=2.5 account --cpu 100ms -- "$ACT" loop
	expect_over cpu '.budget.scale == 2.5' '.cpu_ns | within(ms(250); ms(250) + slack)'
}

@test "the scale is detected when a launcher starts an instrumented program" {
	ASAN_OPTIONS=detect_leaks=0 account --cpu 400ms -- sh -c '"$1" spin 500; exit' sh "${ACT}_asan"
	expect_ok '.budget.scale > 1' '.budget.scale_reason | test("act_asan")'
	account --cpu 400ms -- sh -c '"$1" spin 500; exit' sh "$ACT"
	expect_over cpu '.budget.scale == 1'
}

@test "leftovers that a budget kills are each listed once" {
	account --leftovers wait --wall 500ms -- "$ACT" fork 30 [ hang ]
	expect_over wall '.leftovers | length == 30 and (map(.pid) | unique | length) == 30'
}

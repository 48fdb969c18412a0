#!/usr/bin/env bats
# Who is signalled and who is not: grace, leftovers, bystanders, and the death of bursar itself.
load helpers

# Starts a run under a budget whose members hide and sleep, and sets GUARDIAN.
start_sleepers() {
	fence
	start_account --cpu 100s -- "$ACT" daemon [ mark pids hang ] mark root hang
	marked pids
	marked root
	GUARDIAN=$(stat_field "$(<root)" 4)
	[[ $(stat_field "$GUARDIAN" 4) == "$STARTED" ]]
}

# bats test_tags=vm
@test "a tree that keeps forking while it is killed has no survivor" {
	fence
	account --cpu 700ms -- "$ACT" repeat 4 [ daemon [ relay 0 ] fork 1 [ relay 0 ] ] hang
	expect_over cpu '.procs.created > 20'
	no_survivors
}

@test "a budget that fires in user space also leaves no forking survivor" {
	fence
	account --wall 300ms -- "$ACT" repeat 4 [ daemon [ relay 0 ] fork 1 [ relay 0 ] ] hang
	expect_over wall
	no_survivors
}

# bats test_tags=vm
@test "an outsider that gets a dead member's PID is neither charged nor signalled" {
	start_account --max-procs 2 -- \
		"$ACT" fork 1 [ mark member ] wait mark reaped await go fork 2 [ hang ] hang
	local bursar=$STARTED
	marked reaped
	start "$ACT" fork-as "$(<member)" [ name outsider spin 1000 mark outsider hang ] wait
	marked outsider
	[[ $(<outsider) == "$(<member)" ]]
	touch go
	finish "$bursar"
	expect_over procs '.cpu_ns | below(ms(1000))' 'all(.processes[]; .comm != "outsider")'
	alive "$(<outsider)"
}

# bats test_tags=vm
@test "--cpu holds while bursar and its guardian are stopped" {
	start_account --cpu 1s -- "$ACT" mark pid await go loop
	marked pid
	local both=("$STARTED" "$(stat_field "$(<pid)" 4)")
	kill -STOP "${both[@]}"
	touch go
	eventually gone "$(<pid)"
	kill -CONT "${both[@]}"
	finish "$STARTED"
	expect_over cpu '.cpu_ns | within(ms(1000); ms(1000) + slack)'
}

# bats test_tags=vm
@test "KILL to bursar under a budget ends every member" {
	start_sleepers
	kill -KILL "$STARTED"
	eventually no_survivors
}

@test "KILL to bursar's whole process group ends every member" {
	start_sleepers
	kill -KILL -- "-$STARTED"
	eventually no_survivors
}

# bats test_tags=vm
@test "KILL to the guardian ends every member, and the run does not pass" {
	start_sleepers
	kill -KILL "$GUARDIAN"
	finish "$STARTED"
	((status != 0))
	eventually no_survivors
}

@test "KILL to bursar leaves no BPF program or map loaded" {
	need "$BPFTOOL"
	start_sleepers
	local objects kind id
	objects=$(sed -nE 's/^(prog|map)_id:\s*/\1 /p' /proc/"$STARTED"/fdinfo/* | sort -u)
	[[ $objects == *map*prog* ]]
	kill -KILL "$STARTED"
	unloaded() {
		! "$BPFTOOL" "$1" show id "$2" &>/dev/null
	}
	while read -r kind id; do
		eventually unloaded "$kind" "$id"
	done <<<"$objects"
}

# bats test_tags=vm
@test "--grace lets an instrumented child write its coverage counters" {
	fence
	GCOV_PREFIX=$PWD/counters GCOV_PREFIX_STRIP=99 account --cpu 600ms --grace 60s -- \
		"$ACT" fork 1 [ exec "${ACT}_coverage" catch 15 loop ] wait
	expect_over cpu '.wall_ns | below(ms(60000))'
	[[ $(echo counters/*) == *.gcda ]]
	no_survivors
}

@test "without --grace nothing can be caught" {
	account --cpu 200ms -- "$ACT" catch 15 loop
	expect_over cpu '.command_exit == 137'
}

@test "--signal chooses the first signal, which reaches sleepers too" {
	account --blocked 200ms --signal USR1 --grace 60s -- "$ACT" catch 10 hang
	expect_over blocked '.command_exit == 10'
}

# bats test_tags=vm
@test "what ignores the first signal gets KILL when the grace is up" {
	fence
	account --cpu 300ms --grace 300ms -- "$ACT" ignore 15 fork 1 [ loop ] hang
	expect_over cpu '.command_exit == 137' '.wall_ns - .budget.at_ns | at_least(ms(300))'
	no_survivors
}

@test "a child that outlives the command is reported with its CPU time, and kept" {
	fence
	account -- "$ACT" daemon [ name heir spin 200 mark pid hang ] await pid
	expect_ok '.cpu_ns | at_least(ms(200))' \
		".leftovers | map([.pid, .comm, .action]) == [[$(<pid), \"heir\", \"kept\"]]"
	alive "$(<pid)"
}

# bats test_tags=vm
@test "under --cpu leftovers are killed, and the command's status stands" {
	fence
	account --cpu 100s -- "$ACT" daemon [ mark pid hang ] await pid
	expect_ok ".leftovers | map([.pid, .action]) == [[$(<pid), \"killed\"]]"
	no_survivors
}

@test "--leftovers keep overrides that" {
	fence
	account --cpu 100s --leftovers keep -- "$ACT" daemon [ mark pid hang ] await pid
	expect_ok '.leftovers[0].action == "kept"'
	alive "$(<pid)"
}

@test "--leftovers wait counts the work to its end" {
	fence
	account --leftovers wait -- "$ACT" daemon [ spin 500 mark spun ]
	expect_ok '.cpu_ns | at_least(ms(500))' '.leftovers | map(.action) == ["waited"]'
	[[ -e spun ]]
}

@test "budgets still hold while leftovers are waited for" {
	fence
	account --leftovers wait --cpu 300ms -- "$ACT" daemon [ loop ]
	expect_over cpu '.command_exit == 0'
	no_survivors
}

# bats test_tags=vm
@test "--release lets a shared daemon leave: listed, no longer charged, and not killed" {
	fence
	cp "$ACT" cached
	account --cpu 1500ms --release exe=cached -- \
		"$ACT" daemon [ exec ./cached sleep 300 spin 1600 mark pid hang ] await pid
	expect_ok ".released | map(.pid) == [$(<pid)]" '.leftovers == []'
	alive "$(<pid)"
}

# bats test_tags=vm
@test "--also-cgroup charges and stops what is in the cgroup and what enters it" {
	make_cgroup
	start in_cgroup "$CGROUP" "$ACT" name resident mark resident await go spin 300 mark spun hang
	marked resident
	start_account --also-cgroup "$CGROUP" --cpu 1500ms -- "$ACT" mark go hang
	local bursar=$STARTED
	marked spun
	start in_cgroup "$CGROUP" "$ACT" name newcomer loop
	finish "$bursar"
	expect_over cpu '.processes[] | select(.comm == "resident") | .cpu_ns | at_least(ms(300))' \
		'.processes[0].comm == "newcomer"'
	gone "$(<resident)" "$STARTED"
}

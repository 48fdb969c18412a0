#!/usr/bin/env bats
# Budgets where the usual means fail: a breach that no hook judges, a clock that differs from the
# kernel's, a signal that is refused, and a question that the kernel does not answer.
load helpers

# enter_over BUDGET LIMIT STEP...: processes that are already over the limit enter an attached cgroup.
enter_over() {
	local pid
	fence
	make_cgroup ""
	start "$BURSAR" attach --cgroup "$CGROUP" "--max-$1" "$2" --json "$REPORT" 2>said
	local attach=$STARTED
	marked said
	start fenced "$ACT" fork 3 [ "${@:3}" mark pids hang ] hang
	marked pids 3
	while read -r pid; do
		echo "$pid" >"$CGROUP/cgroup.procs"
	done <pids
	finish "$attach"
	expect_over "$1"
	# shellcheck disable=SC2046 # one word a PID
	eventually gone $(<pids)
}

# bats test_tags=vm-fds
@test "--max-fds holds for sleepers that enter a cgroup" {
	enter_over fds 100 open 40
}

@test "--max-procs holds for sleepers that enter a cgroup" {
	enter_over procs 2
}

@test "--max-threads holds for sleepers that enter a cgroup" {
	enter_over threads 2
}

# shifted SECONDS OPTION... -- COMMAND...: as `account`, in a time namespace.
shifted() {
	need root unshare
	unshare --time true || cannot "needs time namespaces"
	run --separate-stderr unshare --time --monotonic "$1" --fork "$BURSAR" run --json "$REPORT" "${@:2}" 3>&-
}

# bats test_tags=vm
@test "in a time namespace, budgets neither fire early nor late" {
	local offset uptime
	IFS=. read -r uptime _ </proc/uptime
	for offset in "-$((uptime / 2))" 100000; do
		shifted "$offset" --wall "$((uptime / 4 + 5))s" --blocked 20s -- "$ACT" spin 50 sleep 300
		expect_ok '.wall_split.blocked_ns | within(ms(299); ms(5000))' \
			'.wall_split.running_ns | within(ms(45); ms(5000))'
	done
	shifted 100000 --cpu 100ms --grace 200ms -- "$ACT" ignore 15 loop
	expect_over cpu '.budget.at_ns | within(ms(100); ms(30000))' '.wall_ns - .budget.at_ns >= ms(200)'
}

# refusing ERRNO ARGUMENT...: runs bursar with every signal that it sends refused, as AppArmor does.
refusing() {
	need root strace
	run --separate-stderr strace -o /dev/null -e trace=pidfd_send_signal \
		-e "inject=pidfd_send_signal:error=$1" "$BURSAR" "$2" --json "$REPORT" "${@:3}" 3>&-
}

# bats test_tags=unsanitized
@test "a member whose signal is refused is reported as a survivor" {
	local error
	start "$ACT" name stubborn mark ready hang
	marked ready
	for error in EPERM EACCES; do
		refusing "$error" attach --pid "$STARTED" --blocked 100ms
		alive "$STARTED"
		expect_status 125
		expect '.verdict == "incomplete"' '.budget.exceeded == "blocked"'
		expect_text "$stderr" "could not be killed" "stubborn ($STARTED)"
	done
}

# bats test_tags=unsanitized
@test "a running member is killed by the kernel even if bursar's signals are refused" {
	start "$ACT" mark ready loop
	marked ready
	refusing EPERM attach --pid "$STARTED" --wall 200ms
	expect_over wall '.unmeasured == []'
	gone "$STARTED"
}

# bats test_tags=unsanitized
@test "a leftover whose signal is refused is not listed as killed" {
	fence
	refusing EPERM run --cpu 100s -- "$ACT" fork 1 [ detach mark pid hang ] await pid
	own "$(<pid)"
	expect_status 125
	expect ".leftovers | length == 1 and .[0].pid == $(<pid) and .[0].action == \"kept\""
}

@test "the late answer to a question that timed out does not reach the next asker" {
	need root
	run "$BUILD/tests/ask_twice" </dev/null 3>&-
	expect_text "$output" 'answered 3, answered 3'
	BURSAR_FORCE_TIMEOUT=1 run "$BUILD/tests/ask_twice" </dev/null 3>&-
	expect_text "$output" 'failed 0, answered 3'
}

@test "a scan that times out leaves only its own span unjudged" {
	# The second question is the first span's scan, whose answer is its leaked fd.
	BURSAR_FORCE_TIMEOUT=2 account --leaks=fds --settle 0 -- "$WORKLOADS/spanner" fd clean fd
	expect_status 125
	expect '[.spans[].verdict] == ["incomplete", "ok", "leak"]' '.spans[2].leaks.fds | length == 1' \
		'.unmeasured | any(contains("in time"))'
}

@test "a baseline that times out is an error that says so" {
	BURSAR_FORCE_TIMEOUT=1 account --leaks -- "$WORKLOADS/spanner" clean
	expect_status 125
	expect_text "$stderr" "did not list this process's fds"
}

@test "a list of zombies that times out does not pass" {
	fence
	BURSAR_FORCE_TIMEOUT=1 account --leaks=procs --ignore 'proc:*' -- \
		"$ACT" fork 1 [ detach mark pid hang ] await pid
	expect_status 125
	expect '.unmeasured | any(contains("in time"))'
}

#!/usr/bin/env bats
# What `run` counts: CPU time, tasks and memory, each against the kernel's own figure.
load helpers

# bats test_tags=vm
@test "CPU time is within 0.1% of the kernel's figure" {
	account -- "$ACT" fork 1 [ thread 2 [ spin 300 ] fork 2 [ spin 300 ] wait ] audit
	# wait4 misses a task's last moments, which emulation stretches.
	TRUTH=$output expect_ok \
		"(.processes | min_by(.start_ns).cpu_ns) as \$auditor | .cpu_ns - \$auditor |
			near(truth[0].cpu_ns; truth[0].cpu_ns * ${IN_GUEST:+20 *} 0.001)" \
		'.cpu_ns == ([.processes[].cpu_ns] | add)' \
		'(.wall_split | add) == .wall_ns' \
		'.procs.created == 3' '.threads.created == 2' '.lost_events == 0'
}

# bats test_tags=vm
@test "each process has a row with its parent, its name, its peaks and its status" {
	account -- "$ACT" mark root fork 1 [ name worker mark worker close open 7 \
		thread 3 [ await go ] spin 50 mark go wait exit 3 ] wait
	expect_ok '.processes | length == 2' \
		".processes[] | select(.comm == \"worker\") | .pid == $(<worker) and .ppid == $(<root)" \
		'.processes[] | select(.comm == "worker") | .threads == 4 and .fds >= 10 and .exit == 3' \
		'.processes[] | select(.comm == "worker") | .cpu_ns | within(ms(50); ms(50) + slack)' \
		'.procs.peak == 2' '.threads.peak == 5'
}

@test "peaks count what is held at once, not what was ever made" {
	account -- "$ACT" close repeat 5 [ open 20 close fork 1 [ ] wait ] \
		fork 3 [ await go ] mark go wait
	expect_ok '.procs.created == 8' '.procs.peak == 4' '.fds.opened >= 100' '.fds.peak == 23'
}

# bats test_tags=vm
@test "a daemon that nobody waits for is still charged" {
	fence
	account -- "$ACT" daemon [ name hidden spin 300 mark spun ] await spun
	expect_ok '.cpu_ns | within(ms(300); ms(300) + slack)' '.procs.created == 2' \
		'.processes[0].comm == "hidden"'
}

# bats test_tags=vm
@test "a member that moves to another cgroup and PID namespace is still charged" {
	make_cgroup
	account -- sh -c 'echo 0 >"$1/cgroup.procs" && exec unshare -pf "$2" name away mark pid spin 300' \
		sh "$CGROUP" "$ACT"
	[[ $(<pid) == 1 ]]
	expect_ok '.processes[0] | .comm == "away" and .pid > 1 and .cpu_ns >= ms(300)'
}

# bats test_tags=vm
@test "exec from a second thread keeps the process's books" {
	account -- "$ACT" spin 100 thread 1 [ spin 100 exec "$ACT" name after spin 100 ] hang
	expect_ok '.processes | length == 1' '.processes[0].comm == "after"' \
		'.cpu_ns | within(ms(200); ms(300) + slack)' '.threads.created == 1' '.procs.created == 0'
}

# bats test_tags=vm-skips
@test "no fork, exec or exit is lost among tasks that preempt each other's hooks" {
	# Each child inherits one fd through its exec, and leaks the next.
	account --leaks -- "$ACT" fork 8 [ repeat 8 [ thread 2 [ ] \
		fork 4 [ open 1 exec "$ACT" open 1 ] wait ] ] wait
	expect_status 123
	expect '.unmeasured == []' '.procs.created == 264' '.threads.created == 128' \
		'.leaks.fds | length == 256 and (unique_by(.pid) | length == 256)'
}

@test "20,000 short-lived children are all counted, and the report stays small" {
	account -- "$ACT" fork 1 [ repeat 5000 [ fork 4 [ ] wait ] ] audit
	TRUTH=$output expect_ok '.procs.created == 20001' '.threads.created == 0' '.lost_events == 0' \
		'.procs.peak | within(3; 6)' \
		'.cpu_ns | within(truth[0].cpu_ns; truth[0].cpu_ns * 1.25)' \
		'.cpu_ns == ([.processes[].cpu_ns] | add)' \
		'.processes | length < 2000' \
		'[.processes[] | .count // 1] | add == 20002'
}

@test "20,000 short-lived threads are all counted" {
	account -- "$ACT" repeat 5000 [ thread 4 [ ] wait ]
	expect_ok '.threads.created == 20000' '.procs.created == 0' '.lost_events == 0'
}

@test "processes, threads and opens of a real compile are what strace counts" {
	need strace gcc sort
	seq 300000 >numbers
	local job=(sh -c 'gcc -pipe -O1 -D_GNU_SOURCE -o leaky "$1" && sort --parallel=2 -S 64M -o sorted numbers'
		sh "$ROOT/tests/workloads/leaky.c")
	strace -ff -qq --successful-only -o trace "${job[@]}" 3>&-
	calls() {
		cat trace.* | grep -cE "$1"
	}
	local tasks threads opens
	tasks=$(calls '^(clone3?|v?fork)\(')
	threads=$(calls '^clone3?\(.*CLONE_THREAD')
	opens=$(($(calls '^(open(at)?|creat|dup[23]?)\(|^fcntl\(.*F_DUPFD') + 2 * $(calls '^pipe2?\(')))
	((threads > 0 && tasks - threads > 4))

	rm leaky sorted
	account -- "${job[@]}"
	expect_ok ".procs.created == $((tasks - threads))" ".threads.created == $threads" \
		".fds.opened == $opens"
}

# bats test_tags=vm
@test "peak memory is what the kernel saw, though it is gone by the end" {
	account -- "$ACT" fork 1 [ allocate 64 ] audit
	TRUTH=$output expect_ok '.rss.peak_bytes | near(truth[0].rss_bytes; 8 * 1048576)'
}

@test "--track cpu counts tasks and time, and says that fds were not measured" {
	account --track cpu -- "$ACT" open 5 fork 2 [ spin 50 ] wait
	expect_ok '.procs.created == 2' '.cpu_ns | within(ms(100); ms(100) + slack)' \
		'.fds.opened == null' '.fds.peak == null' '.host.fd_source == null'
}

@test "the summary names the totals and the process that used most" {
	account -- "$ACT" fork 1 [ name heaviest spin 100 ] wait
	expect_status 0
	expect_text "$stderr" CPU heaviest
	[[ -z $output ]]
}

# bats test_tags=vm
@test "inside a PID namespace, PIDs are that namespace's and budgets hold" {
	need root
	run unshare -pf --mount-proc --kill-child \
		"$BURSAR" run --json "$REPORT" --cpu 300ms -- "$ACT" fork 1 [ mark pid loop ] hang
	expect_over cpu ".processes[0].pid == $(<pid)" '.procs.created == 1'
}

# bats test_tags=vm
@test "runs side by side keep their own books and budgets" {
	REPORT=other.json start_account --cpu 60s -- "$ACT" spin 100 mark ready await go
	marked ready
	account --cpu 800ms -- "$ACT" fork 2 [ loop ] wait
	expect_over cpu '.procs.created == 2'
	touch go
	finish "$STARTED"
	REPORT=other.json expect_ok '.procs.created == 0' '.cpu_ns | within(ms(100); ms(400) + slack)'
}

# bats test_tags=vm
@test "an inner run's budget ends only its own tree, and the outer run counts it" {
	account -- sh -c '"$1" run --json inner.json --cpu 300ms -- "$2" name inner loop; echo $?' \
		sh "$BURSAR" "$ACT"
	[[ $output == 124 ]]
	TRUTH=$(jq .cpu_ns inner.json) expect_ok \
		'.processes[] | select(.comm == "inner") | .cpu_ns | near(truth[0]; slack)' \
		'.cpu_ns > truth[0]'
}

@test "an outer run's budget ends an inner run's tree" {
	fence
	account --cpu 1s -- "$BURSAR" run --cpu 100s -- "$ACT" mark started fork 2 [ loop ] hang
	expect_over cpu
	[[ -e started ]]
	no_survivors
}

@test "no event is lost or counted twice while the first span makes the hooks load more" {
	# shellcheck disable=SC2016 # the inner shell expands these
	local churn='(n=0; until [ -e "$1" ]; do : </dev/null; /bin/true; n=$((n + 1)); done; echo $n) &
		"$0" span first --cpu 1m -- true; : >"$1"; wait'
	# The same script with no round, and with a known number of them, gives the cost of one.
	touch stopped
	account -- sh -c "$churn" "$BURSAR" stopped
	local fds procs each
	fds=$(jq .fds.opened "$REPORT") procs=$(jq .procs.created "$REPORT")
	account -- sh -c ': </dev/null; /bin/true; :'
	each=$(jq .fds.opened "$REPORT")
	account -- sh -c :
	each=$((each - $(jq .fds.opened "$REPORT")))
	account -- sh -c "$churn" "$BURSAR" stop
	expect_ok "$output > 0" ".procs.created == $procs + $output" \
		".fds.opened == $fds + $output * $each" '.lost_events == 0'
}

#!/usr/bin/env bats
# Where the wall time went and who took it. Jobs and hogs share one CPU, and so may anything else on
# the machine: the truth is what the scheduler says that each of them got.
load helpers

# The report works out one part of each sum as the rest, so the sums alone prove little. The other
# conditions compare the parts with what the job's threads read from the scheduler in act's `timed`.
# That leaves out the job's start and exit, which took at most $untimed.
TIMED='(truth | map(objects | select(.wall_ns))) as $timed | ($timed | map(.cpu_ns) | add) as $cpu |
	($timed | map(.wait_ns) | add) as $wait | ($timed | map(.wall_ns) | max) as $wall |
	(.wall_ns - $wall) as $untimed | (slack / 5 + $wall / 20) as $error'
ADDS_UP=('(.wall_split | add) == .wall_ns'
	'.wait_ns as $wait | .starvation |
		([.culprits[].ns] | add) + .self_ns + .throttled_ns + .idle_ns + .other_ns == $wait')
# Of a job with one thread. Time that the hypervisor steals counts as running, but not as CPU time.
PARTS_AGREE=("${ADDS_UP[@]}"
	"$TIMED"' | .wall_split.running_ns | within($cpu - $error; $wall - $wait + $untimed + $error)'
	"$TIMED"' | .wall_split.waiting_ns | within($wait - $error; $wait + $untimed + $error)'
	"$TIMED"' | .wall_split | .io_ns + .blocked_ns | within(0; $wall - $cpu - $wait + $untimed + $error)'
	"$TIMED"' | .starvation | ([.culprits[].ns] | add) + .throttled_ns + .idle_ns + .other_ns |
		within($wait - $error; $wait + $untimed + $error)')

setup() {
	set_up
	local allowed
	allowed=$(taskset -cp $$)
	PINNED=(taskset -c "${allowed##*[ ,-]}")
}

# start_hog NAME NICENESS: sets STARTED.
start_hog() {
	start "${PINNED[@]}" nice -n "$2" "$ACT" name "$1" mark "$1" loop
	marked "$1"
}

# bats test_tags=vm
@test "a starved job passes its budgets, and hogs of unequal weight get their shares" {
	need root
	start_hog heavy -8
	local heavy=$STARTED
	start_hog light -4
	local ask=(cpu-of "$heavy" cpu-of "$STARTED")
	account --cpu 1s --blocked 1s --stall 1s -- "${PINNED[@]}" "$ACT" timed [ "${ask[@]}" spin 250 "${ask[@]}" ]
	# The job could always run, so it waited for all the time that a hog had the CPU.
	local taken='(.starvation.culprits | INDEX(.comm)) as $named'
	TRUTH=$output expect_ok "${PARTS_AGREE[@]}" '.wall_split.waiting_ns > ms(1000)' \
		"$taken | \$named.heavy.pid == $heavy and \$named.light.pid == $STARTED" \
		"$taken | (truth[2] - truth[0]) as \$heavy | (truth[3] - truth[1]) as \$light |
			(\$named.heavy.ns + \$named.light.ns) as \$both | \$both >= 0.95 * (\$heavy + \$light)
			and (\$named.heavy.ns / \$both | near(\$heavy / (\$heavy + \$light); 0.05))" \
		'.starvation | .worst_ns > ms(1) and ([.histogram[].count] | add > 5)'
	expect_text "$stderr" Starved heavy
}

# bats test_tags=vm
@test "wait time is within 2% of the scheduler's own figure" {
	start_hog hog 0
	account -- "${PINNED[@]}" "$ACT" fork 1 [ name job repeat 40 [ spin 10 sleep 1 ] ] audit
	# The scheduler's clock stands still from a wake-up to the switch, which is slow when emulated.
	TRUTH=$output expect_ok "${ADDS_UP[@]}" ".processes[] | select(.comm == \"job\") | .wait_ns |
		near(truth[0].wait_ns; truth[0].wait_ns * 0.02 + 40 * ms($((IN_GUEST))))"
}

@test "a starved span that passes has its own split and culprits" {
	start_hog hog 0
	account -- "${PINNED[@]}" "$BURSAR" span child -- "$ACT" timed [ spin 100 sleep 100 ]
	TRUTH=$output expect_ok "${PARTS_AGREE[@]/#/.spans[0] | }"
	account --quiet -- "${PINNED[@]}" "$WORKLOADS/spanner" timed
	TRUTH=$stderr expect_ok "${ADDS_UP[@]/#/.spans[0] | }" \
		'.spans[0].wall_split | .running_ns >= truth[0] * 0.95 and .blocked_ns >= ms(95)' \
		'.spans[0].wall_split.waiting_ns | at_least(ms(50))' \
		".spans[0].starvation.culprits[] | select(.pid == $STARTED) | .ns | at_least(ms(50))"
}

@test "a culprit is named with its cgroup, even if it was gone long before the end" {
	make_cgroup
	start in_cgroup "$CGROUP" "${PINNED[@]}" "$ACT" name brief await go spin 200 mark spun
	account -- "${PINNED[@]}" "$ACT" mark go spin-until spun spin 100
	expect_ok ".starvation.culprits[] | select(.comm == \"brief\") |
		(.ns | within(ms(190); ms(200) + slack)) and (.cgroup | endswith(\"${CGROUP##*/}\"))"
}

@test "a stream of short-lived culprits is named too" {
	fence
	start fenced "${PINNED[@]}" "$ACT" name mayfly adopt fork 2 [ relay 2 ] mark ready wait
	marked ready
	FENCE='' account -- "${PINNED[@]}" "$ACT" timed [ spin 300 ]
	TRUTH=$output expect_ok "${PARTS_AGREE[@]}" \
		'[.starvation.culprits[] | select(.comm == "mayfly") | .ns] | add | at_least(ms(150))'
}

# bats test_tags=vm
@test "threads that contend with each other blame no neighbour" {
	account -- "${PINNED[@]}" "$ACT" thread 32 [ timed [ spin 30 ] ] wait
	# Outsiders had the CPU for no longer than the job did not, and kept at most 33 threads waiting.
	TRUTH=$output expect_ok "${ADDS_UP[@]}" '.starvation.self_ns | at_least(ms(30) * 32 * 4)' \
		"$TIMED"' | .wait_ns | at_least($wait * 0.95)' \
		"$TIMED"' | .wall_split.running_ns | at_least($cpu * 0.95)' \
		'.wait_ns - .starvation.self_ns <= 33 * (.wall_ns - .wall_split.running_ns) + .wait_ns * 0.02' \
		'.processes[0].pid as $job | all(.starvation.culprits[]; .pid != $job)'
}

# bats test_tags=vm
@test "a CPU quota shows as throttling, with the cgroup that sets it" {
	make_cgroup cpu
	mkdir "$CGROUP/job"
	CGROUPS+=("$CGROUP/job")
	if [[ -e $CGROUP/cpu.max ]]; then
		echo 10000 100000 >"$CGROUP/cpu.max"
		echo +cpu >"$CGROUP/cgroup.subtree_control"
	else
		echo 10000 >"$CGROUP/cpu.cfs_quota_us"
	fi
	account --blocked 500ms -- "${PINNED[@]}" \
		sh -c 'echo 0 >"$1/cgroup.procs" && exec "$2" timed [ spin 150 ]' sh "$CGROUP/job" "$ACT"
	TRUTH=$(awk '/^throttled_time/ { print $2 } /^throttled_usec/ { print $2 "000" }' "$CGROUP/cpu.stat")$'\n'$output \
		expect_ok "${ADDS_UP[@]}" "$TIMED"' | .wall_split.running_ns | near($cpu; $untimed + $error)' \
		'.starvation.throttled_ns | near(truth[0]; truth[0] * 0.25)' \
		".starvation.throttled_by | endswith(\"${CGROUP##*/}\")"
}

# bats test_tags=vm
@test "the idle task is no culprit, and no time underflows" {
	account -- "$ACT" timed [ repeat 100 [ sleep 3 ] ]
	TRUTH=$output expect_ok "${PARTS_AGREE[@]}" '.wall_split.blocked_ns | at_least(ms(200))' \
		'all(.starvation.culprits[]; .pid != 0 and (.comm | startswith("swapper") | not))' \
		'.wall_ns as $wall | .cpu_ns, .wait_ns, .wall_split[], .starvation.self_ns, .starvation.idle_ns,
			.starvation.other_ns, .starvation.worst_ns | within(0; $wall)' \
		'.starvation.throttled_ns == 0'
}

@test "waiting for the disk is I/O, not sleep" {
	[[ $(stat -fc %T .) != tmpfs ]] || cannot "needs TMPDIR on a disk"
	account -- dd if=/dev/zero of=file bs=64k count=300 oflag=direct status=none
	expect_ok "${ADDS_UP[@]}" '.wall_split.io_ns > .wall_split.blocked_ns'
}

# bats test_tags=vm
@test "a hang passes --cpu, fires --blocked, and names each thread and what it waits on" {
	account --cpu 1s --blocked 500ms -- \
		"$ACT" thread 1 [ name locker mark locker deadlock ] name reader mark reader read-pipe
	expect_over blocked '.hang.kind == "hang"' '.hang.threads | length == 2' \
		".hang.threads[] | select(.tid == $(<reader)) |
			.comm == \"reader\" and (.waits_on | test(\"pipe\")) and calls(\"step_read_pipe\")" \
		".hang.threads[] | select(.tid == $(<locker)) |
			.comm == \"locker\" and (.waits_on | test(\"futex\")) and calls(\"step_deadlock\")"
	expect_text "$stderr" step_read_pipe step_deadlock
}

# bats test_tags=vm
@test "a hang on a local socket names the peer, and spares it" {
	start "$ACT" name server serve socket hang
	eventually test -S socket
	account --blocked 300ms -- "$ACT" ask socket
	expect_over blocked ".hang.threads[0].peer | .pid == $STARTED and .comm == \"server\""
	alive "$STARTED"
}

@test "a hang on a loopback TCP socket names the peer, also one that never accepts" {
	need perl
	local served asked accepts
	while read -r served asked accepts; do
		rm -f port
		start perl -MIO::Socket::IP -e '
			$server = IO::Socket::IP->new(LocalHost => $ARGV[0], Listen => 1, V6Only => 0) or die;
			syswrite STDOUT, $server->sockport . "\n";
			$client = $server->accept if $ARGV[1];
			sleep 100' "$served" "$accepts" >port
		marked port
		account --blocked 200ms -- bash -c 'read -r <"/dev/tcp/$0/$1"' "$asked" "$(<port)"
		expect_over blocked ".hang.threads[0] | (.waits_on | contains(\":$(<port)\")) and
			.peer == {pid: $STARTED, comm: \"perl\"}"
		expect_text "$stderr" "perl (pid $STARTED)"
		alive "$STARTED"
	done <<-'END'
		127.0.0.1 127.0.0.1 1
		127.0.0.1 127.0.0.1 0
		::ffff:127.0.0.1 127.0.0.1 0
		127.0.0.1 ::ffff:127.0.0.1 1
	END
}

@test "--wall tells a loop, with its stack" {
	need root
	account --wall 500ms -- nice -n -20 "$ACT" loop
	# On a busy machine even this job may be starved, and then that is the right answer.
	expect_over wall '.hang.threads[0] | calls("step_loop")' \
		'.hang.kind == "loop" or .wall_split.waiting_ns > .wall_ns / 4'
}

# bats test_tags=vm
@test "a loop that is stopped inside the vDSO has its callers" {
	local try
	for try in {1..30}; do
		account --cpu "$((SLACK / 2 + try))ms" -- "$ACT" clock
		expect_over cpu '.budget.by | calls("step_watch_clock") and calls("main")'
		[[ $(jq -r '.budget.by.stack[0].module' "$REPORT") != '[vdso]' ]] || return 0
	done
	fail "it was never stopped in the vDSO"
}

@test "--wall tells starvation" {
	start_hog hog 0
	account --wall 1s -- "${PINNED[@]}" nice -n 12 "$ACT" loop
	expect_over wall '.hang.kind == "starvation"' 'any(.starvation.culprits[]; .comm == "hog")'
}

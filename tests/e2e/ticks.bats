#!/usr/bin/env bats
# What makes --cpu hold: the scheduler's tick, the fine timers near the limit, and user space where
# neither comes. `vm-ticks` runs a test in the guests with nohz_full, highres=off and PREEMPT_RT.
load helpers

TRACING=/sys/kernel/tracing

# on_its_own_cpu OPTION... -- STEP...: nothing else then interrupts the command.
on_its_own_cpu() {
	local options=(--scale 1) # a guest is slow to look for sanitizers, and the limit waits for that
	need root taskset
	taskset -c 1 true || cannot "needs two CPUs"
	while [[ $1 != -- ]]; do
		options+=("$1")
		shift
	done
	run --separate-stderr taskset -c 0 "$BURSAR" run --json "$REPORT" "${options[@]}" -- \
		taskset -c 1 "$ACT" "${@:2}" 3>&-
}

# bats test_tags=vm-ticks
@test "--cpu stops a spinner that is alone on its CPU, and shows its stack" {
	on_its_own_cpu --cpu 1200ms --wall 25s -- sleep 50 loop
	expect_over cpu '.cpu_ns | within(ms(1200); ms(1200) + slack)' '.budget.by | calls("step_loop")'
}

# bats test_tags=vm-ticks
@test "--cpu spares a lone spinner that stays under it" {
	on_its_own_cpu --cpu $((1300 + SLACK))ms -- spin 1200
	expect_ok '.cpu_ns | at_least(ms(1200))'
}

# bats test_tags=vm-ticks
@test "--wall shows where a lone spinner is" {
	on_its_own_cpu --wall ${IN_GUEST:+1}500ms -- sleep 50 loop
	expect_over wall '.hang.threads | length == 1' '.budget.by // .hang.threads[0] | calls("step_loop")'
}

# count_fine_timers OPTION... -- STEP...: runs the job on CPU 1 beside a neighbour whose own timers
# expire on CPU 0. Sets ON_JOBS_CPU and ON_NEIGHBOURS_CPU from the kernel's trace.
count_fine_timers() {
	if [[ ! -e $TRACING/trace ]]; then
		mount -t tracefs tracefs $TRACING
	fi
	start taskset -c 0 "$ACT" await never
	echo "function == 0x$(awk '$3 == "bpf_timer_cb" { print $1 }' /proc/kallsyms)" \
		>$TRACING/events/timer/hrtimer_expire_entry/filter
	echo >$TRACING/trace
	echo 1 >$TRACING/events/timer/hrtimer_expire_entry/enable
	on_its_own_cpu "$@"
	echo 0 >$TRACING/events/timer/hrtimer_expire_entry/enable
	kill "$STARTED"
	ON_NEIGHBOURS_CPU=$(sed -n 's/^entries: //p' $TRACING/per_cpu/cpu0/stats)
	ON_JOBS_CPU=$(sed -n 's/^entries: //p' $TRACING/per_cpu/cpu1/stats)
	echo "fine timers: $ON_JOBS_CPU on the job's CPU, $ON_NEIGHBOURS_CPU on the neighbour's"
}

# bats test_tags=vm,vm-only
@test "the fine timer runs near a CPU limit, and only on the job's CPU" {
	# Nothing is killed, so only nearness starts it. An emulated CPU can leap over that stretch.
	for _ in 1 2 3 4 5 6 7 8; do
		count_fine_timers --cpu 500ms --enforce report -- spin 600
		expect '.budget.exceeded == "cpu"'
		((ON_NEIGHBOURS_CPU == 0))
		((ON_JOBS_CPU < 10)) || break
	done
	((ON_JOBS_CPU >= 10))
}

# bats test_tags=vm,vm-only
@test "no fine timer runs far from a CPU limit" {
	count_fine_timers --cpu 10s -- spin 200
	expect_ok
	((ON_JOBS_CPU + ON_NEIGHBOURS_CPU == 0))
}

# interrupted TICKS OPTION...: a run during which /proc/stat gains 1,000 ticks of work and that many of
# interrupts.
interrupted() {
	echo 'cpu  0 0 0 0 0 0 0 0 0 0' >stat
	# shellcheck disable=SC2016 # for the inner shells
	run --separate-stderr unshare --mount sh -c 'mount --bind stat /proc/stat && exec "$@"' sh \
		"$BURSAR" run --json "$REPORT" "${@:2}" -- \
		sh -c 'echo "cpu  1000 0 0 0 0 0 $1 0 0 0" >stat && exec "$0" spin 400' "$ACT" "$1" 3>&-
}

@test "doctor and the report say if interrupts count as CPU time, the summary only when it matters" {
	need root unshare
	local counted=true mark=note config
	config=$(zcat /proc/config.gz 2>/dev/null || cat "/boot/config-$(uname -r)") ||
		cannot "needs the kernel's configuration"
	[[ $config != *CONFIG_IRQ_TIME_ACCOUNTING=y* ]] || counted=false mark='ok  '
	run "$BURSAR" doctor
	expect_text "$output" "$mark  interrupts" "steal time"
	interrupted 250 --cpu 200ms
	expect_over cpu ".host.cpu_includes_interrupts == $counted" \
		".unmeasured | any(test(\"in interrupts.* 20%\")) == $counted"
	interrupted 20 --cpu 200ms
	expect_over cpu '.unmeasured == []'
	interrupted 250 --cpu 20s
	expect_ok '.unmeasured == []'
}

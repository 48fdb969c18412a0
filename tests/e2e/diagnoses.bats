#!/usr/bin/env bats
# Jobs that are starved of CPU, memory or disk, or of nothing, and what bursar makes of them.
# `make test-diagnoses` runs them all, and `make test` those tagged for a version of cgroups.
# bats file_tags=vm-only,vm-disks
# shellcheck disable=SC2016,SC2154
load helpers
load diagnoses

setup_file() {
	prepare_guest
}

setup() {
	set_up
	group job
	# What bursar loads during a job would starve so short a job of the only CPU.
	group bursar
	FENCE=${TREES[0]}/bursar
	if is_v1; then echo 200 >"$FENCE/cpu.shares"; else echo 20 >"$FENCE/cpu.weight"; fi
}

teardown() {
	clean_up
	swapoff "/dev/$SWAP" 2>/dev/null || true
	echo 20 >/proc/sys/vm/dirty_ratio
	rm -f "$FILES"/{log,flood,sparse}
	sync
}

# no_neighbour CAUSE: a condition on the wait for the slow disk.
no_neighbour() {
	echo ".disk_wait | .cause == \"$1\" and .device == \"$SLOW\" and .neighbours == []"
}

# limited_by CGROUP MIB: a condition on a limit.
limited_by() {
	echo "(.cgroup == \"/$1\" and .bytes == $2 * 1048576 and .setting == \"$MEMORY_MAX\")"
}

## Nothing

@test "nothing: it computes, under limits that it does not reach" {
	limit_memory job 64
	limit_disk job "$SLOW" 10
	job hold 8 spin
	diagnosed nothing '.counters | [.reclaim_ns, .swap_in_ns, .write_throttle_ns] == [0, 0, 0]'
}

@test "nothing: it sleeps beside a neighbour that thrashes" {
	group other
	limit_memory other 6
	neighbour thrasher other scan "/dev/$PAGING" 12
	job sleep
	diagnosed nothing '.counters.reclaim_ns == 0'
}

@test "nothing: it reads a cached file beside a neighbour that floods the disk" {
	cat "$FILES/data" >/dev/null
	neighbour flooder other write "$FILES/flood" 256
	job scan "$FILES/data" 1
	diagnosed nothing
}

@test "nothing: it syncs to tmpfs beside a neighbour that floods the disk" {
	neighbour flooder other write "$FILES/flood" 256
	job msync log
	diagnosed nothing
}

## CPU

@test "cpu: a hog" {
	neighbour hog other spin
	job spin
	diagnosed cpu '.starvation.culprits[0] | .comm == "hog" and .cgroup == "/other"'
}

@test "cpu: a quota" {
	limit_cpu job 20
	job spin
	diagnosed cpu '.starvation.throttled_by == "/job"'
}

@test "cpu: a hog, while another neighbour floods the disk and a third holds memory" {
	limit_memory job 64
	neighbour flooder other write "$FILES/flood" 256
	neighbour hoarder job hold 32 mark ready sleep
	neighbour hog other spin
	job spin
	diagnosed cpu '.starvation.culprits[0].comm == "hog"'
}

@test "cpu: a quota on the parent, while a neighbour that syncs takes little" {
	group job/step
	limit_cpu job 10
	neighbour syncer other fsync "$FILES/flood"
	JOB=job/step job spin
	diagnosed cpu '.starvation | .throttled_by == "/job" and .throttled_ns > ([.culprits[].ns, 0] | max)'
}

@test "cpu: its own processes" {
	within job
	account --track cpu -- "${WITHIN[@]}" sh -c 'for i in 1 2 3; do "$0" for "$1" spin & done; wait' "$STRAIN" "$JOB_MS"
	diagnosed cpu '.starvation.self_ns > .wait_ns / 2'
}

## Memory

# bats test_tags=vm-disks-v1
@test "memory: random reads of a mapped file that does not fit" {
	limit_memory job 2
	job for "$PAGING_MS" map "/dev/$PAGING" 3
	diagnosed memory ".memory_shortage.limit | $(limited_by job 2)" '.memory_shortage.reread_ns > 0'
	expect_text "$stderr" "under the 2 MiB limit of cgroup /job." "remedy: raise $MEMORY_MAX"
}

@test "memory: a file that is read over and over, under a limit on the parent" {
	group job/step
	limit_memory job 2
	limit_memory job/step 64
	JOB=job/step job for "$PAGING_MS" scan "/dev/$PAGING" 3
	diagnosed memory ".memory_shortage.limit | $(limited_by job 2)"
}

@test "memory: swapping" {
	swapon "/dev/$SWAP"
	limit_memory job 4
	# In so small a cgroup the multi-generational LRU kills the job sooner than wait for swap.
	local lru=/sys/kernel/mm/lru_gen/enabled before
	before=$(<"$lru")
	echo 0 >"$lru"
	job for "$PAGING_MS" cycle 6
	echo "$before" >"$lru"
	diagnosed memory ".memory_shortage.limit | $(limited_by job 4)" '.counters.swap_in_ns > 0' \
		'.memory_shortage.limit.holders[0] | .comm == "strain" and .outside == false'
}

@test "memory: a neighbour in its cgroup holds it, and not a larger one elsewhere" {
	limit_memory job 23
	neighbour giant other hold 48 mark ready sleep
	neighbour hoarder job hold 20 mark ready sleep
	job for "$PAGING_MS" scan "/dev/$PAGING" 3
	diagnosed memory '.memory_shortage.limit.holders | all(.comm != "giant")' \
		'.memory_shortage.limit.holders[0] | .comm == "hoarder" and .outside'
	expect_text "$stderr" "or move hoarder elsewhere"
}

@test "memory: a soft limit makes it sleep, which is no hang" {
	if is_v1; then
		swapon "/dev/$SWAP"
		limit_memory job 3
	else
		echo 3M >"${TREES[1]}/job/memory.high"
	fi
	job --blocked "$((JOB_MS / 2))ms" -- cycle 5
	expect_status 0
	diagnosed memory '.memory_shortage.limit | .cgroup == "/job" and .bytes == 3 * 1048576'
}

@test "memory: the machine's" {
	neighbour hoarder other hold 100 mark ready sleep
	job leave 10 for 20000 map "/dev/$PAGING" 24
	diagnosed memory '.memory_shortage.limit | .cgroup == null and any(.holders[:2][]; .comm == "hoarder")'
}

# bats test_tags=vm-disks-v2
@test "memory: reclaim is the kernel's own figure, and is not held against --cpu" {
	limit_memory job 6
	truncate -s 64M "$FILES/sparse"
	job --cpu 300ms --scale 1 -- for 100000 map "$FILES/sparse" 64
	expect_status 124
	diagnosed memory '.reclaim_cpu_ns > .cpu_ns / 5' '.counters.reclaim_ns >= .reclaim_cpu_ns' \
		'.cpu_ns - .reclaim_cpu_ns | within(ms(300); ms(330))' \
		'([.processes[].counters.reclaim_ns] | add) == .counters.reclaim_ns'
	is_v1 || expect ".counters.reclaim_ns / 1000 / $(sed -n '1s/.*=//p' "${TREES[1]}/job/memory.pressure") | within(0.6; 1.1)"
}

@test "memory: it runs out of time, while a neighbour floods another disk" {
	limit_memory job 2
	neighbour flooder other write "$FILES/flood" 256
	job --wall "$PAGING_MS"ms -- for 100000 scan "/dev/$PAGING" 3
	diagnosed memory '.hang.kind == "memory"'
}

## Out of memory

# bats test_tags=vm-disks-v1
@test "oom: behind a wrapper that passes, in a span, beside a neighbour that holds much" {
	limit_memory job 32
	neighbour hoarder job hold 10 mark ready sleep
	within job
	account --track cpu -- sh -c '"$0" span linking --leaks=procs -- "$@"; true' "$BURSAR" "${WITHIN[@]}" "$STRAIN" name glutton cycle 64
	expect_status 0
	[[ $stderr == *'Out of memory:'*'span linking was running'* ]] || fail "$stderr"
	expect '.oom_kills | map([.comm, .span]) == [["glutton", "linking"]]' \
		".oom_kills[0].limit | $(limited_by job 32)" '.oom_kills[0].rss_bytes / 1048576 | within(15; 25)' \
		'.oom_kills[0].limit.holders[:2] | map([.comm, .outside]) == [["glutton", false], ["hoarder", true]]'
}

# bats test_tags=vm-disks-v2
@test "oom: the command, in one cgroup with bursar, which is larger and outlives a kill of them all" {
	is_v1 || echo 1 >"${TREES[1]}/job/memory.oom.group"
	echo 100 >/proc/self/oom_score_adj
	within job
	# The file leaves the command little, and the limit comes once bursar has started.
	run --separate-stderr "${WITHIN[@]}" "$BURSAR" run --track cpu --json "$REPORT" -- sh -c '
		cat /proc/self/oom_score_adj
		echo $(($(cat "$1") + 3000000)) >"$2"
		exec "$0" cycle 64' "$STRAIN" "${TREES[1]}/job/$MEMORY_USED" "${TREES[1]}/job/$MEMORY_MAX" 3>&-
	expect_status 137
	[[ $output == 100 ]] || fail "the command's score was $output"
	expect_text "$stderr" "Out of memory: the kernel's OOM killer ended strain"
	expect '.oom_kills | map([.comm, .limit.cgroup]) == [["strain", "/job"]]'
}

@test "oom: the machine's memory" {
	neighbour hoarder other hold 40 mark ready sleep
	job for 100000 cycle 330
	expect_status 137
	expect_text "$stderr" "Out of memory: the kernel's OOM killer ended strain" "at the machine's"
	expect '.oom_kills[0].limit | .cgroup == null and (.holders[:2] | map(.comm)) == ["strain", "hoarder"]'
}

## Disk

@test "disk: its own fsyncs, which are no hang" {
	job --blocked "$((JOB_MS / 2))ms" --stall "$((JOB_MS / 2))ms" -- fsync "$FILES/log"
	expect_status 0
	diagnosed disk "$(no_neighbour syncs)"
	expect_text "$stderr" "no sign of a neighbour" "remedy: sync less often"
}

@test "disk: its own O_DSYNC writes, beside a neighbour that floods another disk" {
	neighbour flooder other write "/dev/$PAGING" 256
	job dsync "$FILES/log"
	diagnosed disk "$(no_neighbour syncs)"
}

@test "disk: its own msyncs, beside a neighbour that uses the disk a little" {
	neighbour trickler other trickle "$FILES/flood"
	job msync "$FILES/log"
	diagnosed disk "$(no_neighbour syncs)"
}

@test "disk: its own writes are throttled" {
	echo 1000000 >/proc/sys/vm/dirty_bytes
	job dirty "$FILES/log" 64
	diagnosed disk "$(no_neighbour writes)" '.counters.write_throttle_ns > .wall_split.io_ns * 0.8' \
		'.counters.write_throttle_ns < .wall_split.io_ns * 1.01'
}

@test "disk: a large file that it reads once, under a small limit that is not to blame" {
	limit_memory job 8
	job scan "/dev/$PAGING" 4000
	diagnosed disk ".disk_wait | .cause == \"own\" and .device == \"$PAGING\"" '.counters.reclaim_ns > 0'
}

@test "disk: it runs out of time beside a neighbour's direct writes" {
	neighbour flooder other write "$FILES/flood" 256
	job --wall "$((2 * JOB_MS))ms" -- for 100000 fsync "$FILES/log"
	diagnosed disk '.hang.kind == "disk"' '.disk_wait.neighbours | map([.comm, .cgroup]) == [["flooder", "/other"]]'
}

# bats test_tags=vm-disks-v2
@test "disk: a neighbour's writeback, and not another that uses the disk a little" {
	echo 2000000 >/proc/sys/vm/dirty_bytes
	neighbour trickler other trickle "$FILES/data"
	neighbour flooder other dirty "$FILES/flood" 64
	JOB_MS=$((2 * JOB_MS)) job fsync "$FILES/log"
	diagnosed disk ".disk_wait.device == \"$SLOW\"" '.disk_wait.neighbours | map(.comm) == ["flooder"]'
	expect_text "$stderr" "of its traffic came from flooder in /other."
}

@test "disk: a span's reads, beside a neighbour's" {
	neighbour reader other read "$FILES/data" 256
	within job
	account --track cpu -- "$BURSAR" span loading --leaks=procs -- "${WITHIN[@]}" "$STRAIN" for "$JOB_MS" read "$FILES/data" 4
	expect '.spans[0].disk_wait.neighbours | map(.comm) == ["reader"]' '.disk_wait.cause == "neighbour"'
}

# bats test_tags=vm-disks-v1
@test "disk: a quota, beside a neighbour that is not to blame" {
	limit_disk job "$SLOW" 10
	neighbour reader other read "$FILES/data" 4
	job read "$FILES/data" 4
	diagnosed disk "$(no_neighbour quota)" '.disk_wait.quota == "/job"'
}

@test "disk: a quota on its synced writes, from the parent under cgroup v2" {
	group job/step
	limit_disk job "$SLOW" 10
	JOB=$(is_v1 && echo job || echo job/step) job fsync "$FILES/log"
	diagnosed disk "$(no_neighbour quota)" '.disk_wait.quota == "/job"'
}

## The times

@test "time in swap-in is what the workload slept for" {
	swapon "/dev/$SWAP"
	limit_memory job 3
	job swap "${TREES[1]}/job/$MEMORY_MAX" 6
	expect_ok ".counters.swap_in_ns / $output | within(0.85; 1.05)"
}

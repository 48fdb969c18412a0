#!/usr/bin/env bats
# Loading, attaching and detaching the BPF programs.
load helpers

# links_to PID TRACEPOINT: how many programs the process has attached there.
links_to() {
	cat /proc/"$1"/fdinfo/* 2>/dev/null | grep -cE "^tp_name:\s+$2\$"
}

# programs_of PID: how many programs the process has loaded.
programs_of() {
	cat /proc/"$1"/fdinfo/* 2>/dev/null | grep -c '^prog_type:'
}

# bats test_tags=vm,vm-skips
@test "backup hooks alone book each fork, exec and exit exactly once" {
	BURSAR_BACKUP_HOOKS=1 start_account --leaks -- "$ACT" mark ready await go \
		repeat 10 [ fork 1 [ exec "$ACT" name leaker thread 2 [ ] wait open 3 ] wait ]
	marked ready
	[[ $(links_to "$STARTED" task_newtask) == 8 ]]
	[[ $(links_to "$STARTED" sched_process_exec) == 8 ]]
	[[ $(links_to "$STARTED" sched_process_exit) == 32 ]]
	touch go
	finish "$STARTED"
	expect_status 123
	expect '.procs.created == 10' '.threads.created == 20' '.procs.peak == 2' \
		'[.processes[] | select(.comm == "leaker" and .exit == 0)] | length == 10' \
		'.leaks.fds | group_by(.pid) | length == 10 and all(length == 3)'
}

# bats test_tags=vm-fds
@test "a span's programs are loaded at their first use" {
	local before
	start_account --quiet -- sh -c '
		"$1" mark ready await go
		"$0" span late --leaks -- "$1" open 3
		"$1" mark finished await end' "$BURSAR" "$ACT"
	marked ready
	before=$(programs_of "$STARTED")
	touch go
	marked finished
	(($(programs_of "$STARTED") > before))
	touch end
	finish "$STARTED"
	expect '.spans[0].leaks.fds | length == 3'
}

@test "the programs load on one CPU, and with no room for a subset of the kernel's types" {
	need root taskset prlimit
	local cpu
	cpu=$(taskset -cp $$ | grep -oE '[0-9]+$')
	run taskset -c "$cpu" prlimit --fsize=1000 "$BURSAR" run --leaks -- "$ACT" open 3
	expect_status 123
	expect_text "$output" step_open
}

@test "what a run attached is detached after it, also beside a younger run" {
	need "$BPFTOOL"
	fence
	start_account -- "$ACT" mark ready await go
	marked ready
	local older=$STARTED links id
	start "$BURSAR" run -- "$ACT" mark younger await end
	marked younger
	links=$(sed -n 's/^link_id:\s*//p' /proc/"$older"/fdinfo/*)
	(($(wc -l <<<"$links") >= 9))
	touch go
	finish "$older"
	expect_ok
	no_survivors
	for id in $links; do
		run ! "$BPFTOOL" link show id "$id"
	done
	touch end
	finish "$STARTED"
	expect_status 0
}

# has_program PID NAME: whether the process has loaded the program whose name begins so.
has_program() {
	local id
	while read -r id; do
		[[ $("$BPFTOOL" prog show id "$id") == *"name $2"* ]] && return
	done < <(sed -n 's/^prog_id:\s*//p' /proc/"$1"/fdinfo/* 2>/dev/null)
	return 1
}

@test "under a long time limit the program that takes evidence is loaded while the command runs" {
	need root "$BPFTOOL"
	start_account --wall 10m -- "$ACT" mark ready await go
	marked ready
	eventually has_program "$STARTED" gather_evidence
	touch go
	finish "$STARTED"
	expect_status 0
	start_account --wall 2100ms -- "$ACT" await never
	finish "$STARTED"
	expect '.hang | tostring | contains("step_await")'
}

@test "the disk hooks are not loaded by the thread that judges budgets" {
	need root strace
	[[ $(stat -fc %T .) != tmpfs ]] || cannot "needs a folder on a disk"
	run --separate-stderr strace -f --seccomp-bpf -o trace -e trace=execve,bpf "$BURSAR" run --json "$REPORT" \
		--track cpu --deadline 60s -- sh -c 'until grep -q "RAW_TRACEPOINT_OPEN\|LINK_CREATE" after; do
			dd if=/dev/zero of=file bs=4k count=200 oflag=dsync status=none
			sed -n "/\"disk_sleep\"/,\$p" trace >after
		done'
	expect_ok
	run -1 grep -E "^$(awk '{ print $1; exit }' trace) .*prog_name=\"(disk_|file_dirtied|kswapd_woke)" trace
}

#!/usr/bin/env bats
# Members that a signal ends.
# shellcheck disable=SC2016,SC2154 # jq and the shells under test expand their own; bats sets stderr
load helpers

CRASH=$WORKLOADS/crash

setup() {
	set_up
	ulimit -c 0
}

line_of() {
	grep -n "/\* the $1 \*/" "$ROOT/tests/workloads/crash.c" | cut -d : -f 1
}

# bats test_tags=vm
@test "a death has its signal and its sender, and a fault has its stack" {
	account -- sh -c '"$0" fault; "$0" handled; "$0" abort
		sleep 60 & echo $$ $! >pids; kill -USR1 $!; wait $!; exit 1' "$CRASH"
	expect_status 1
	read -r shell child <pids
	expect '.deaths | map([.signal_name, .sent_by, .explains]) == [["SEGV", "kernel", true],
			["SEGV", "kernel", true], ["ABRT", "itself", true], ["USR1", "member", true]]' \
		'.deaths[:2][] | .comm == "crash" and .signal == 11 and .stack[0].function == "fault"' \
		'.deaths[2] | calls("abort") and calls("main")' \
		".deaths[3] | .pid == $child and .sender.pid == $shell and .stack == []"
	expect_text "$stderr" 'Died of SIGSEGV' 'at fault' "sent by sh (pid $shell)"
}

@test "the line of a fault is the source's, in C and in Python under faulthandler" {
	need python3
	printf '%s\n' 'import ctypes, faulthandler' 'faulthandler.enable()' 'ctypes.string_at(0)' >bad.py
	account -- sh -c '"$0" fault; /usr/bin/python3 bad.py' "$CRASH"
	expect ".deaths[0].stack[0].line == $(line_of fault)" \
		'.deaths[1] | .script == "bad.py" and any(.stack[]; (.file // "" | endswith("bad.py")) and .line == 3)'
}

@test "a sender outside the job is named, without its script" {
	start_account -- sh -c 'sleep 60 & echo $! >ready; wait; exit 1'
	marked ready
	echo 'echo $$ >sender; kill -KILL "$1"' >outside.sh
	sh outside.sh "$(<ready)"
	finish "$STARTED"
	expect ".deaths | map([.signal, .sent_by, .sender, .explains]) ==
		[[9, \"outsider\", {pid: $(<sender), comm: \"sh\", script: null}, true]]"
}

@test "SIGPIPE, what a passing job ends and what bursar kills explain nothing" {
	account -- env --default-signal=PIPE sh -c 'yes | head -n 1; sleep 60 & kill $!; wait'
	expect_ok '.deaths | map([.signal_name, .explains]) == [["PIPE", false], ["TERM", false]]'
	[[ $stderr != *Died* ]]
	local options
	for options in '--cpu 50ms' '--cpu 50ms --grace 5s' '--wall 300ms'; do
		# shellcheck disable=SC2086 # several words
		account $options -- "$ACT" fork 1 [ hang ] loop
		expect '.deaths | map([.sent_by, .explains]) == [["bursar", false], ["bursar", false]]'
		[[ $stderr != *Died* ]]
	done
}

@test "many deaths are counted, and do not crowd out a crash" {
	account -- sh -c 'for i in $(seq 130); do sleep 60 & kill -KILL $!; wait; done; "$0" fault; true' "$CRASH"
	expect_ok '(.deaths | length) + .deaths_omitted.other == 131' '.deaths_omitted.explaining == 0' \
		'.deaths | length < 131 and map(select(.explains) | .comm) == ["crash"]'
}

# bats test_tags=vm,vm-only
@test "the OOM killer is named" {
	[[ ${IN_GUEST:-} ]] || cannot "needs a guest"
	make_cgroup memory
	echo +memory >"${CGROUP%/*}/cgroup.subtree_control"
	echo 16M >"$CGROUP/memory.max"
	account -- sh -c '(echo 0 >"$0/cgroup.procs"; exec dd if=/dev/zero of=/dev/null bs=64M count=1); exit 1' "$CGROUP"
	grep -q 'oom_kill 1' "$CGROUP/memory.events"
	expect '.deaths | map([.comm, .signal, .sent_by, .explains]) == [["dd", 9, "oom", true]]'
}

@test "a leftover that was made by vfork has its origin" {
	account --leaks --leftovers kill --settle 0 -- "$CRASH" vfork
	expect ".leaks.procs[0] | .stack[0].function == \"leave_child\" and
		.stack[0].line == $(line_of vfork) and calls(\"main\")"
	printf '%s\n' 'import subprocess' 'subprocess.Popen(["sleep", "60"])' >spawn.py
	account --leaks --leftovers kill --settle 0 -- /usr/bin/python3 spawn.py
	expect '.leaks.procs[0] | any(.stack[]; (.file // "" | endswith("spawn.py")) and .line == 2)'
}

@test "a debug file is found by .gnu_debuglink, if it is that program's" {
	need objcopy cc
	local id place
	for id in sha1 none; do
		cc -g -Wl,--build-id=$id -o app "$ROOT/tests/workloads/crash.c"
		cc -g -O1 -Wl,--build-id=$id -o other "$ROOT/tests/workloads/crash.c"
		objcopy --only-keep-debug app app.debug
		objcopy --strip-all --add-gnu-debuglink=app.debug app
		mkdir -p .debug
		for place in beside below; do
			account -- ./app
			expect ".deaths[0].stack[0] | .function == \"fault\" and .line == $(line_of fault)"
			[[ $place == below ]] || mv app.debug .debug/
		done
		objcopy --only-keep-debug other .debug/app.debug
		account -- ./app
		expect '.deaths[0].stack[0] | .function == null and (.module | endswith("/app"))'
	done
}

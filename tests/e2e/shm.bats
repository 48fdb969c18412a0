#!/usr/bin/env bats
# System V objects and files in /dev/shm that a job leaves.
# shellcheck disable=SC2016,SC2154 # the commands are for an inner shell; bats sets stderr
load helpers
load schema

export USER_OF_SHM=$WORKLOADS/shm_user

# isolated SCRIPT: runs it with an IPC namespace and a /dev/shm of its own. There `judge` is
# `bursar run`. Afterwards the file `left` has what the kernel lists, in the words of a report.
isolated() {
	need root
	export BURSAR REPORT
	run --separate-stderr unshare -i -m bash -c '
		judge() { "$BURSAR" run --json "$REPORT" "$@"; }
		list() { awk -v id="$2" "NR > 1 { printf \"%s %d key 0x%08x\n\", id, \$2, \$1 }" "/proc/sysvipc/$1"; }
		mkdir -p /dev/shm && mount -t tmpfs tmpfs /dev/shm || exit 99
		eval "$1"
		status=$?
		{ list shm shmid; list sem semid; list msg msqid; find /dev/shm -type f; } >left
		exit $status' bash "$1" 3>&-
}

expect_all_that_is_left() {
	diff <(jq -r '.leaks.shm[].path' "$REPORT" | sort) <(sort left)
	expect '.unmeasured == []' "$@"
}

# bats test_tags=vm-fds
@test "each type of object is listed with its origin, and none is removed" {
	isolated 'judge --leaks=all -- "$USER_OF_SHM" each'
	expect_status 123
	expect_all_that_is_left '.leaks.shm | length == 5' \
		'any(.leaks.shm[]; .kind == "sysv_shm" and .bytes == 8192 and calls("make_segment"))' \
		'any(.leaks.shm[]; .kind == "sysv_sem" and calls("make_semaphores"))' \
		'any(.leaks.shm[]; .kind == "sysv_msg" and calls("make_queue"))' \
		'any(.leaks.shm[]; .path == "/dev/shm/buffer" and .bytes == 4096 and calls("make_file"))' \
		'any(.leaks.shm[]; .path == "/dev/shm/sem.lock" and calls("make_named_semaphore"))'
}

@test "after random makes, links, renames and removals the list is the kernel's" {
	for seed in 1 2; do
		isolated "judge --leaks=shm -- \"\$USER_OF_SHM\" random $seed"
		expect_all_that_is_left '.leaks.shm | length > 50'
	done
	expect_valid "$REPORT"
}

@test "more objects than fit in one answer are each listed once" {
	isolated 'judge --quiet --leaks=shm -- "$USER_OF_SHM" many 5000'
	expect_all_that_is_left '.leaks.shm | length == 5000'
}

@test "what was there before, or an outsider makes meanwhile, is no leak" {
	isolated '"$USER_OF_SHM" outsiders; judge --leaks=procs,shm -- "$USER_OF_SHM" nothing'
	expect_ok '.leaks.shm == []'
	expect_text "$stderr" "none found (looked at procs, shm)"

	mkfifo started made
	isolated '{ read -r <started; "$USER_OF_SHM" outsiders; echo >made; } &
		judge --leaks=shm -- sh -c "echo >started; read line <made; $USER_OF_SHM outsiders"'
	expect_ok '.leaks.shm == []'
	has_lines left 4
}

# bats test_tags=vm
@test "what ends with its namespace is no leak, and what outlasts one is" {
	cat >job <<-'END'
		unshare -i -m sh -c 'mount -t tmpfs tmpfs /dev/shm && "$USER_OF_SHM" each' &&
		unshare -m sh -c ': >/dev/shm/stays' &&
		mount -t tmpfs tmpfs elsewhere && mkdir -p elsewhere/dev/shm && : >elsewhere/dev/shm/file
	END
	mkdir elsewhere
	isolated 'judge --leaks=shm -- sh job'
	expect_all_that_is_left '[.leaks.shm[].path] == ["/dev/shm/stays"]'
}

@test "an object in another IPC namespace says so" {
	touch namespace
	isolated 'unshare --ipc=namespace true && stat -c %i namespace &&
		judge --leaks=shm -- nsenter --ipc=namespace "$USER_OF_SHM" many 1'
	expect "[.leaks.shm[].path] == [\"msqid 0 key 0x00000000 in ipc:[$output]\"]"
}

@test "a span has what was made in it, if it asks" {
	isolated '"$USER_OF_SHM" outsiders; judge -- "$USER_OF_SHM" spans'
	expect '[.spans[] | [.name, .verdict, (.leaks.shm | if . then length else null end)]] == [
		["each", "leak", 5], ["nothing", "ok", 0], ["wide", "leak", 1], ["usual", "ok", null],
		["churn", "ok", 0]]' '.spans[2].leaks.shm[0] | calls("make_segment")'
}

@test "a command's span has its own, and the run has all" {
	isolated 'judge --leaks=shm -- sh -c "touch /dev/shm/before
		$BURSAR span one --leaks=shm -- touch /dev/shm/inside"'
	expect_all_that_is_left '[.spans[0].leaks.shm[].path] == ["/dev/shm/inside"]'
}

@test "Python's resource tracker cleans up in time, and what it is not told of has its line" {
	cat >job.py <<-'END'
		from multiprocessing import resource_tracker, shared_memory
		tracked = shared_memory.SharedMemory("tracked", True, 100)
		untracked = shared_memory.SharedMemory("untracked", True, 100)
		resource_tracker.unregister("/untracked", "shared_memory")
	END
	isolated 'judge --leaks=shm --settle 30s -- /usr/bin/python3 job.py'
	expect_all_that_is_left '[.leaks.shm[].path] == ["/dev/shm/untracked"]' \
		'any(.leaks.shm[0].stack[]; .kind == "script" and (.file | endswith("job.py")) and .line == 3)'
}

@test "rules, --on-leak and a file of known leaks apply" {
	isolated 'judge --leaks=shm --ignore "kind=sysv_*" --ignore "path=sem.*" -- "$USER_OF_SHM" each'
	expect '[.leaks.shm[].path] == ["/dev/shm/buffer"]' '.leaks.excused == 4'

	isolated 'judge --leaks=shm --on-leak warn -- "$USER_OF_SHM" each'
	expect_status 0
	"$BURSAR" known "$REPORT" >known.txt
	isolated 'judge --leaks=shm --known known.txt -- sh -c "$USER_OF_SHM each; touch /dev/shm/new"'
	expect_status 123
	expect '[.leaks.shm[].path] == ["/dev/shm/new"]' '.leaks.known.shm | length == 5'
}

@test "a bare --leaks neither looks for them nor loads their programs" {
	isolated 'BURSAR_DEBUG=1 judge --leaks -- "$USER_OF_SHM" each'
	expect_ok '.leaks.shm == null'
	expect_text "$stderr" "none found (looked at fds, procs)" "task_created: "
	run ! grep -E '(shm_call_.*|list_shm): [0-9]+ instructions' <<<"$stderr"
}

@test "check does not claim to have looked" {
	"$BURSAR" baseline --pid $$ --json before.json
	jq -e 'has("shm") | not' before.json
	run "$BURSAR" check before.json --leaks=all --settle 0 --json "$REPORT"
	expect '.leaks.shm == null' '.leaks.maps == []'
	run "$BURSAR" check before.json --leaks=fds,shm
	expect_status 125
	expect_text "$output" "only in a run or a span"
}

@test "a span does not pass if others have left no room to note its objects" {
	need python3
	cat >client.py <<-'END'
		import os, socket
		peer = socket.socket(socket.AF_UNIX)
		peer.connect(os.environ["BURSAR_SOCKET"].replace("@", "\0", 1))
		replies = peer.makefile()
		for name, count in ("filler", 4096), ("late", 1):
		    peer.sendall(f"begin name={name} leaks=shm settle=0\n".encode())
		    replies.readline()
		    for number in range(count):
		        open(f"/dev/shm/{name}{number}", "w").close()
		    peer.sendall(b"end\n")
		    replies.readline()
	END
	isolated 'judge -- python3 client.py'
	expect '[.spans[].verdict] == ["leak", "incomplete"]'
}

#!/usr/bin/env bats
# Who waits for whom in a hang, and what a leftover still holds.
load helpers
load jobs

# chain STEP...: each is "WAITER KIND HOLDER", with - for no holder.
chain() {
	expect_over stall "[.hang.chain[] | \"\(.comm) \(.waits_for) \(.holder.comm // \"-\")\"] == $(jq -nc '$ARGS.positional' --args "$@")"
}

@test "Node waits for a child's output, which a grandchild holds" {
	need node
	account --stall 500ms -- node -e 'require("child_process").exec("sleep 99 & echo $! >pid", () => {})'
	expect_over stall ".hang.chain | length == 2 and .[0].holder.pid == $(<pid) and .[1].waits_for == \"nobody\""
	expect_text "$stderr" "whose other end is held by sleep (pid $(<pid))"
}

@test "a pipe is followed through poll, select and epoll, and only if it is waited on" {
	local selector
	for selector in Poll Select Epoll; do
		account --stall 300ms -- /usr/bin/python3 -c "
import os, selectors, subprocess
unused = subprocess.Popen(['cat'], stdin=-1, stdout=-1)
child = subprocess.Popen(['sleep', '99'], stdout=-1)
print('\"pipe:[%d]\"' % os.fstat(child.stdout.fileno()).st_ino, flush=True)
selector = selectors.${selector}Selector()
selector.register(child.stdout, selectors.EVENT_READ)
selector.select()"
		chain "python3 pipe_data sleep" "sleep nobody -"
		expect ".hang.chain[0].what | startswith($output)"
	done
}

@test "a chain goes through children to a full pipe, a stopped process or a lock" {
	account --stall 300ms -- sh -c 'sleep 99 | true; exit'
	chain "sh child sleep" "sleep nobody -"
	account --stall 300ms -- sh -c 'mkfifo fifo; sleep 99 <fifo & exec yes >fifo'
	chain "yes pipe_room sleep" "sleep nobody -"
	account --stall 300ms -- sh -c '"$0" mark pid hang & "$0" await pid; kill -STOP $!; wait' "$ACT"
	chain "sh child act" "act stopped -"
	expect_text "$stderr" "sh waits for act (pid $(<pid)), which is stopped"
	account --stall 300ms -- flock lock flock lock true
	chain "flock child flock" "flock lock flock"
	expect '.hang.chain[1].holder.pid == .hang.chain[0].pid'
}

@test "a lock or a socket that is held outside the job names its holder" {
	start flock --no-fork lock "$ACT" mark locked hang
	marked locked
	account --stall 300ms -- flock lock true
	expect_over stall ".hang.chain | length == 1 and .[0].holder.outside and .[0].holder.pid == $STARTED"
	expect_text "$stderr" "waits for a lock on $PWD/lock" "outside the job"
	start_server
	account --stall 300ms -- "$WAITER" poll-ask port unix -1
	chain "waiter socket waiter"
	expect ".hang.chain[0].holder | .outside and .pid != $STARTED"
}

@test "a leftover is listed with its listeners, its locks and the job's output" {
	account --leftovers kill --settle 0 -- sh -c \
		'flock --no-fork lock "$0" serve port 2>&- & "$1" await port; "$1" sleep 50' "$WAITER" "$ACT"
	expect_ok ".leftovers[0].holds | sort == [\"a lock on $PWD/lock\", \"tcp 127.0.0.1:$(<port) (listening)\",
		\"the job's stdout\", \"unix port.sock\"]"
	expect_text "$stderr" "it holds"
}

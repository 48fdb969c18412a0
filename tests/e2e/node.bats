#!/usr/bin/env bats
# The event loop and the JavaScript frames of the first Node.js on PATH.
load helpers
load node

@test "what keeps an event loop alive is what Node.js itself lists" {
	need node
	check_what_keeps_it_alive node
}

@test "a loop has the frames of Error().stack: interpreted, baseline and inlined" {
	need node
	check_loop_in_each_tier node
}

@test "generated JavaScript has the frames of Error().stack" {
	need node
	check_generated_programs node 1 2 3
}

@test "a synchronous child is named, with the JavaScript that waits for it" {
	need node
	check_synchronous_child node
}

@test "a worker thread has its own JavaScript frames" {
	need node
	check_worker node
}

@test "the server that a test left open is on the first screen under node --test" {
	need node
	check_node_test node
}

@test "Node.js is read but not disturbed if it is not to be killed" {
	need node
	account --enforce report --stall 300ms -- node -e '
		process.on("SIGCONT", () => process.exit(1));
		setTimeout(() => process.exit(7), 1500)'
	expect_status 7
	expect '.stopped_ns == 0' '.hang.runtimes[0].notes[0] | contains("a timeout of 1500 ms")'
}

@test "a Node.js with an unknown V8 says so, and gets no JavaScript frames" {
	need node
	local real
	real=$(node -p 'fs.readFileSync("/proc/self/maps", "utf8").match(/\/.*libnode.*/)?.[0] ?? process.execPath')
	# Without one of the constants that describe the heap.
	node -e 'const file = fs.readFileSync(process.argv[1]), name = "v8dbg_type_ScopeInfo__";
		for (let at; (at = file.indexOf(name)) >= 0; ) file.write("x", at);
		fs.writeFileSync(path.basename(process.argv[1]), file, { mode: 0o755 })' "$real"
	LD_LIBRARY_PATH=$PWD PATH=$PWD:$PATH account_after_truth --cpu 400 node "$NODE_SOURCE/stack.js" spin
	expect '.hang.runtimes[0] | (.notes[0] | contains("not recognised")) and all(.threads[]; .stack == [])'
}

# Checks of what bursar reads from Node.js. Each takes the `node` to run.
NODE_SOURCE=$ROOT/tests/workloads/node
MAIN='(.hang.runtimes[0].threads[0])'

# agrees: the frames after the first `extra` are those of its own Error().stack, though they may
# lack a line. among: the same, but that inlined functions may be missing.
# shellcheck disable=SC2016 # jq's variables
AGREES='def among(extra): reduce truth[0][] as $own (.[extra:];
		if .[0].file == $own.file and (.[0].line // $own.line) == $own.line and
			($own.function == null or .[0].function == $own.function)
		then .[1:] else . end) == [];
	def agrees(extra): among(extra) and length - extra == (truth[0] | length);'

# account_after_truth OPTION LIMIT COMMAND...: the limit doubles until the program has got far
# enough to write down its truth, however slow the machine.
account_after_truth() {
	local limit
	for ((limit = $2; limit < 30000; limit *= 2)); do
		rm -f truth.json
		account "$1" "${limit}ms" -- "${@:3}"
		[[ ! -s truth.json ]] || break
	done
	expect_status 124
	TRUTH=$(<truth.json)
}

check_what_keeps_it_alive() {
	local by='"The event loop is kept alive by " +'
	account_after_truth --stall 400 "$1" "$NODE_SOURCE/alive.js"
	expect ".hang.runtimes[0].runtime == \"Node.js $("$1" -p process.versions.node)\"" \
		'truth[0].resources | sort == ["FSEventWrap", "PipeWrap", "PipeWrap", "ProcessWrap",
			"TCPServerWrap", "Timeout", "Timeout", "UDPWrap"]' \
		"(.hang.runtimes[0].notes | map(sub(\"socket on fd [0-9]+\"; \"socket\")) | sort) ==
		(truth[0] | [$by (
		\"an interval of 60000 ms that calls poll ($NODE_SOURCE/alive.js:\\(.poll)).\",
		\"a timeout of 900000 ms that calls a function ($NODE_SOURCE/alive.js:\\(.later)).\",
		\"an fs.watch() of $NODE_SOURCE.\",
		\"a socket: udp 127.0.0.1:\\(.udp).\",
		\"a server on fd \\(.server.fd): tcp 127.0.0.1:\\(.server.port) (listening).\",
		\"child process \\(.child.pid) and its stdout (fd \\(.child.fd)).\",
		\"the stdout (fd \\(.parent.fd)) of child process \\(.parent.pid), which has exited: \" +
			\"another process holds the other end.\")] | sort)" \
		'.hang.runtimes[0].threads | .[0].name == "main" and (.[1:] | map(.role) | unique) == ["idle"]'
}

check_loop_in_each_tier() {
	local tier
	for tier in '' baseline optimised; do
		account_after_truth --cpu 400 "$1" "$NODE_SOURCE/stack.js" spin "$tier"
		expect "$AGREES $MAIN.stack | agrees(1)" \
			"$MAIN.stack[0] | .function == \"spin\" and .file == \"$NODE_SOURCE/stack.js\"" \
			"$MAIN.stack[1:] | all(.file == null or .line != null)"
	done
}

check_synchronous_child() {
	account_after_truth --stall 400 "$1" "$NODE_SOURCE/stack.js" block
	expect "$AGREES $MAIN.stack | agrees(map(.function) | index(\"stay\"))" \
		"$MAIN | calls(\"execFileSync\")" \
		'.hang.runtimes[0].notes == [.hang.threads[] | select(.comm == "sleep") |
			"A synchronous call waits for child process \(.pid)."]'
}

# check_generated_programs NODE SEED...
check_generated_programs() {
	local seed
	for seed in "${@:2}"; do
		echo "seed $seed"
		"$1" "$NODE_SOURCE/generate.js" "$seed" >generated.js
		account_after_truth --cpu 500 "$1" generated.js
		expect "$AGREES $MAIN.stack | among(1)" "$MAIN | calls(\"main\")" \
			"$MAIN.stack | .[0].function == \"spin\" and .[1].line == truth[0][0].line"
	done
}

check_node_test() {
	account_after_truth --stall 700 "$1" --test "$NODE_SOURCE/server.test.js"
	expect_text "$(head -n 25 <<<"$stderr")" "kept alive by a server on fd" \
		"tcp 127.0.0.1:$TRUTH (listening)"
}

check_worker() {
	account_after_truth --cpu 600 "$1" -e \
		"new worker_threads.Worker('$NODE_SOURCE/stack.js', { argv: ['spin'] })"
	expect "$AGREES .hang.runtimes[0].threads | map(select(.name == \"worker\").stack | agrees(1)) == [true]"
}

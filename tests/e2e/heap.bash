# For the tests of the second pass of `soak`.

# shellcheck disable=SC2034 # the tests read it
HEAP='.soak.scenarios[0].heap'

# soak_lines ITERATIONS WORKER...: soaks a worker that takes lines.
soak_lines() {
	need root
	run --separate-stderr "$BURSAR" soak --json "$REPORT" --iterations "$1" --send go -- "${@:2}"
}

# marked_line MARK: FILE:LINE of the workloads' comment "LEAK MARK".
marked_line() {
	grep -rnow "LEAK $1" "$ROOT/tests/workloads" | cut -d : -f 1,2 | sed 's,.*/,,'
}

# expect_first MARK BYTES [PERCENT]: the first line of the report passes through the marked one,
# and keeps that many bytes an iteration.
expect_first() {
	expect_status 123
	expect '.verdict == "leak"' \
		"$HEAP.lines[0] | any(.stack[]; \"\(.file):\(.line)\" | endswith(\"/$(marked_line "$1")\"))" \
		"$HEAP.lines[0].bytes_per_iteration | near($2; $2 * ${3:-0} / 100)"
}

#!/usr/bin/env bats
# The second pass of `soak`. The truth is what each workload was told to leak.
# shellcheck disable=SC2016,SC2154 # the commands are for soak's shell; bats sets stderr
load helpers
load heap
load schema

LEAKS=$WORKLOADS/heap_leaks

@test "40 bytes among eight short-lived allocations are named, in every view, and nothing else" {
	soak_lines 4000 "$LEAKS" malloc 40 1
	expect_first malloc 40
	expect "$HEAP | (.lines | length) == 1 and .note == null and .iterations < 4000"
	expect_valid
	expect_text "$stderr" '40 B an iteration stay allocated by leak (' "$(marked_line malloc))"
	"$BURSAR" report --html page --markdown notes --junit tests "$REPORT" || true
	for view in page notes tests; do
		expect_text "$(<"$view")" 'an iteration stay allocated' "$(marked_line malloc)"
	done
}

@test "a queue, a cache or a batch that keeps 1,000 bytes an iteration is not blamed for the leak" {
	soak_lines 2000 "$LEAKS" posix_memalign 96 2 cache
	expect_first posix_memalign 96
	soak_lines 2000 "$LEAKS" realloc 200 4 batch
	expect_first realloc 200
	soak_lines 1000 "$LEAKS" malloc 4096 4 queue
	expect_first malloc 4096
	expect "$HEAP.lines | length == 1"
}

@test "a leak is found if it is rare, has many stacks, or is one array that doubles" {
	soak_lines 2000 "$LEAKS" rarely 5000 5
	expect_first malloc 100 35
	soak_lines 1000 "$LEAKS" paths 300 6
	expect_first malloc 300
	soak_lines 1000 "$LEAKS" append 300 7
	expect_first append 300 100
	expect "$HEAP.lines[0].kind == \"buffer\""
}

@test "what is left of anonymous mappings is named" {
	soak_lines 40 "$LEAKS" mmap 8192 8 mappings
	expect_first mmap 8192
	expect "[$HEAP.lines[].kind] == [\"mappings\"]"
}

# bats test_tags=vm
@test "a block that malloc maps counts once, and mappings that are undone do not count" {
	soak_lines 20 "$LEAKS" malloc 200000 9 mappings
	expect_first malloc 200000
	expect "[$HEAP.lines[].kind] == [\"blocks\"]"
}

@test "jemalloc is probed, in a thread of the worker's child" {
	soak_lines 1000 sh -c '"$0" thread 1000 10; exit' "${LEAKS}_jemalloc"
	expect_first thread 1000
	expect "$HEAP.lines[0].stack[0].module | contains(\"jemalloc\")"
}

@test "C++ gets its own line and not the container's, and bad_alloc is still caught" {
	for worker in sessions sessions_jemalloc; do
		soak_lines 4000 "$WORKLOADS/$worker"
		expect_first new 64
		expect "$HEAP.note == null"
		expect_text "$(grep 'stay allocated' <<<"$stderr")" "$(marked_line new))"
	done
}

@test "Python gets the script's line, or is told how to get it" {
	local python=(/usr/bin/python3 "$ROOT/tests/workloads/heap/history.py")
	soak_lines 500 "${python[@]}" 2000
	expect_first python 2050 2
	expect_text "$(grep 'stay allocated' <<<"$stderr")" "$(marked_line python))"
	soak_lines 1000 "${python[@]}" 400
	expect "$HEAP | .lines == [] and (.note | contains(\"PYTHONMALLOC=malloc\"))"
	soak_lines 1000 env PYTHONMALLOC=malloc "${python[@]}" 400
	expect_first python 450 5
}

@test "a program's own loops get their lines, one after another" {
	need root
	run --separate-stderr "$BURSAR" soak --json "$REPORT" -- "$WORKLOADS/soaked" 5000 leak clean leak
	expect_status 123
	expect '[.soak.scenarios[].heap.lines[0].bytes_per_iteration] == [16, null, 16]' \
		"$HEAP.lines[0] | calls(\"touched\")"
	expect_text "$output" '16 B an iteration stay allocated by touched'
}

@test "the probes touch no other process, and have left a worker of --pid when the soak ends" {
	need root
	mkfifo requests answers
	start sleep 100
	export NEIGHBOUR=$STARTED
	start sh -c 'exec "$0" malloc 40000 11 <>requests 1<>answers' "$LEAKS"
	# Prints whether a process's code of libc is as in the file.
	cat >libc_of <<-'END'
		grep ' r-xp .*/libc\.so' "/proc/$1/maps" | {
			IFS='- ' read -r start end _ _ offset _ _ path
			cmp -n $((0x$end - 0x$start)) -i $((0x$start)):$((0x$offset)) "/proc/$1/mem" "$path"
		} >/dev/null && echo intact || echo changed
	END
	run --separate-stderr "$BURSAR" soak --json "$REPORT" --pid "$STARTED" --iterations 10 \
		--scenario 'go=echo >requests; head -n 1 answers
			echo $(sh libc_of $BURSAR_WORKER) $(sh libc_of $NEIGHBOUR) >>seen'
	expect_first malloc 40000
	[[ $(uniq seen) == $'intact intact\nchanged intact' ]] || fail "$(uniq -c seen)"
	[[ $(sh libc_of "$STARTED") == intact ]]
}

@test "a soak that passes, or is told not to probe, makes no call of bpf()" {
	need root strace
	run strace -o calls -e bpf,perf_event_open "$BURSAR" soak --json "$REPORT" --iterations 100 \
		--send go -- "$LEAKS" none 40 12
	expect_status 0
	expect "$HEAP == null"
	run strace -A -o calls -e bpf,perf_event_open "$BURSAR" soak --json "$REPORT" --iterations 100 \
		--no-probes --send go -- "$LEAKS" malloc 4000 12
	expect_status 123
	expect "$HEAP | .iterations == 0 and (.note | contains(\"--no-probes\"))"
	run -1 grep -E 'bpf|perf_event_open' calls
}

@test "without privileges the leak is still found, with the way to its line" {
	need root setpriv
	run --separate-stderr setpriv --reuid 65534 --regid 65534 --clear-groups \
		/proc/self/fd/4 soak --iterations 100 --send go -- /proc/self/fd/5 malloc 4000 13 \
		4<"$BURSAR" 5<"$LEAKS"
	expect_status 123
	expect_text "$stderr" 'rss grows steadily' 'no line is named' 'with sudo'
}

@test "a worker that ends in the second pass keeps its verdict" {
	soak_lines 100 sh -c 'sed -u 113q | "$0" malloc 4000 14' "$LEAKS"
	expect_status 123
	expect '.verdict == "leak"' "$HEAP | .lines == [] and (.note | contains(\"has ended\"))"
}

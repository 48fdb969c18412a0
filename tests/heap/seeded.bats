#!/usr/bin/env bats
# Ten seeded leaks amid churn. The leaking line must come first, and heaptrack must put the same
# line first, with the same bytes an iteration. SEED picks other churn.
# shellcheck disable=SC2154 # bats sets stderr
load ../e2e/helpers
load ../e2e/heap

ITERATIONS=20000
SEED=${SEED:-1}

# expect_agreement MARK ITERATIONS: with the profile that heaptrack has left in this folder.
expect_agreement() {
	local largest bytes
	largest=$(heaptrack_print --file profile.* --print-leaks=1 --print-peaks=0 --print-allocators=0 \
		--print-temporary=0 --merge-backtraces=0 --peak-limit 1 | sed -n '/^MEMORY LEAKS/,/^$/p')
	expect_text "$largest" "/$(marked_line "$1")"$'\n'
	bytes=$(awk '/ leaked over / { print $1 }' <<<"$largest" | tr -d B | numfmt --from si)
	expect_first "$1" $((bytes / $2)) 4
	echo "# bursar $(field "$HEAP.lines[0].bytes_per_iteration") B, heaptrack $((bytes / $2)) B," \
		"$(field "$HEAP.iterations") iterations with probes" >&3
}

# check MARK WORKER ARGUMENT...
check() {
	need heaptrack heaptrack_print
	seq "$ITERATIONS" | heaptrack --output profile "$WORKLOADS/$2" "${@:3}" >log 2>&1
	soak_lines "$ITERATIONS" "$WORKLOADS/$2" "${@:3}"
	expect_agreement "$1" "$ITERATIONS"
}

# check_redis MARK: each iteration is a connection of its own. Debian's Redis uses jemalloc.
check_redis() {
	local server=(./redis-server --port 0 --unixsocket socket --save '' --loadmodule
		"$WORKLOADS/redis_module.so")
	need heaptrack heaptrack_print redis-cli redis-check-rdb
	# The server is this program under another name, and its own package would start one.
	ln -s "$(command -v redis-check-rdb)" redis-server
	start heaptrack --output profile "${server[@]}"
	eventually redis-cli -s socket ping
	redis-cli -s socket -r 2000 "leak.$1" >/dev/null
	redis-cli -s socket shutdown
	finish "$STARTED"
	run --separate-stderr "$BURSAR" soak --json "$REPORT" --ready 'redis-cli -s socket ping' \
		--scenario "$1=redis-cli -s socket leak.$1" -- "${server[@]}"
	expect_agreement "$1" 2000
}

@test "16 bytes from malloc" {
	check malloc heap_leaks malloc 16 "$SEED"
}

@test "24 bytes from strdup, beside a cache" {
	check strdup heap_leaks strdup 24 "$SEED" cache
}

@test "40 bytes from malloc, beside a queue" {
	check malloc heap_leaks malloc 40 "$SEED" queue
}

@test "64 bytes in a C++ container, amid exceptions" {
	check new sessions
}

@test "100 bytes from calloc in short-lived threads, beside a batch" {
	check thread heap_leaks thread 100 "$SEED" batch
}

@test "256 bytes from jemalloc's posix_memalign, beside a cache" {
	check posix_memalign heap_leaks_jemalloc posix_memalign 256 "$SEED" cache
}

@test "512 bytes in Rust" {
	check rust orders
}

@test "1,000 bytes from realloc, beside a queue of as many" {
	check realloc heap_leaks realloc 1000 "$SEED" queue
}

@test "a string of 2,000 bytes in Redis" {
	check_redis string
}

@test "4,096 bytes in Redis" {
	check_redis buffer
}

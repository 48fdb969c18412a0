#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the commands are for an inner shell; bats sets stderr
load helpers

DRIFT=$WORKLOADS/drift
FORKS=$WORKLOADS/forks
MIB=1048576

setup() {
	set_up
	fence
}

span() {
	echo ".spans[] | select(.name == \"$1\")"
}

# killed_within_a_tenth ARG...: by the workload's own count of pages, under --max-rss 500M.
killed_within_a_tenth() {
	local mib
	account --max-rss 500M -- "$FORKS" "$@"
	mib=$(($(od -An -td8 taken) / 256))
	expect_over rss ".budget.used | within(500 * $MIB; 550 * $MIB)"
	# Stacks and libraries take a few MiB that the workload does not count.
	((mib >= 490 && mib <= 550)) || fail "forks $*: killed at $mib MiB"
	no_survivors
}

@test "a parent with 100 idle forks that allocates fast is killed within a tenth of --max-rss" {
	killed_within_a_tenth parent private 600
}

@test "so are forks that each allocate a little" {
	killed_within_a_tenth all private 600 3000
}

@test "so is a fork that copies what it inherited, or that maps shared memory" {
	killed_within_a_tenth child copy 300 3000
	killed_within_a_tenth child shared 300 3000
}

@test "100 forks of a large parent are spared while they stay under --max-rss together" {
	account --max-rss 500M -- "$FORKS" all private 100
	expect_ok
	account --max-rss 500M -- "$FORKS" child copy 180
	expect_ok
}

@test "the memory of processes that fork, copy, map and free at random is never overstated" {
	local seed
	for seed in 1 2 3; do
		account --enforce report --max-rss 8M -- "$WORKLOADS/share_random" "$seed" 150
		expect_status 0
		TRUTH=$output expect ".budget.totals.rss | within(truth[0].peak / 2; truth[0].peak + 2 * $MIB)"
	done
}

# bats test_tags=vm,vm-cpus
@test "max-growth goes by the page tables, where the kernel's counters are too low or too high" {
	account -- "$DRIFT" spans
	TRUTH=$output expect_ok \
		"$(span hidden) | .verdict == \"over_budget\"" \
		"$(span hidden) | .budget.totals.growth | near(truth[0].grown; $MIB / 2)" \
		"$(span overstated) | .verdict == \"ok\""
}

# bats test_tags=vm-cpus
@test "so does that of spans that overlap" {
	account -- "$DRIFT" overlaps
	expect_status 0
	expect "$(span hidden) | .verdict == \"incomplete\" and (.note | contains(\"rss budget\"))" \
		"$(span overstated) | .verdict == \"ok\""
}

# bats test_tags=vm-cpus
@test "Watch ends a process whose growth the kernel's counters miss" {
	account -- "$DRIFT" watch
	expect_over rss "$(span watched) | .budget.used | within(8 * $MIB; 15 * $MIB)"
}

# bats test_tags=vm-cpus
@test "--max-rss spares a process that ends while the kernel's counters are too high" {
	account --max-rss 44M -- "$DRIFT" finish-high
	expect_ok
}

# bats test_tags=vm-cpus
@test "--max-rss adds up processes that are too small for the kernel's counters" {
	account --max-rss 24M -- "$DRIFT" small-ones
	expect_over rss ".budget.used | within(24 * $MIB; 36 * $MIB)"
	no_survivors
}

@test "under --enforce report a run shows what it used in the end, and when it passed the limit" {
	account --enforce report --cpu 100ms --max-rss 50M -- "$ACT" spin 400 allocate 200 spin 20
	expect_status 0
	expect '.budget.exceeded == "cpu"' '.budget.used | within(ms(100); ms(100) + slack)' \
		'.budget.totals | keys == ["cpu", "rss"]' '.budget.totals.cpu | at_least(ms(420))' \
		'.budget.totals.cpu == .cpu_ns' ".budget.totals.rss | within(200 * $MIB; 204 * $MIB)"
	[[ $stderr =~ Over\ budget:\ ([4-9][0-9]{2}\ ms|[0-9.]+\ s)\ of\ CPU ]] || fail "$stderr"
	[[ $stderr =~ also\ over:\ 20[0-4](\.[0-9])?\ MiB\ resident ]] || fail "$stderr"
	expect_text "$stderr" 'the limit was reached after'
}

@test "so does a tree whose processes are over --max-rss only together" {
	account --enforce report --max-rss 50M -- "$ACT" fork 4 [ allocate 40 sleep 2500 ] wait
	expect '.budget.exceeded == "rss"' ".budget.totals.rss | within(160 * $MIB; 166 * $MIB)"
}

@test "so does what the library returns for a span" {
	account -- "$DRIFT" spans
	# The library's text comes before the run's own summary.
	expect_text "$(head -n 4 <<<"$stderr")" 'Over budget: 12' 'MiB more resident' \
		'the limit was reached after'
}

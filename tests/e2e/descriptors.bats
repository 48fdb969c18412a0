#!/usr/bin/env bats
# The fd ledger against the fd table itself. The workloads print what /proc showed them.
load helpers

COUNTS_AGREE=('.fds.opened == (truth | map(.opened) | add)'
	'.fds.closed == (truth | map(.closed) | add)' '.lost_events == 0')
LEAKS_AGREE=('(.leaks.fds | map([.pid, .fd]) | sort) == ([truth[].leaks[] | [.pid, .fd]] | sort)'
	'(.leaks.fds | map(select(.kind | IN("pipe", "device")) | .path) | sort) ==
		([truth[].leaks[].path | select(test("^(pipe|/dev)"))] | sort)')

# bats test_tags=vm-fds
@test "opens and closes are exact for every way into and out of a table" {
	account -- "$WORKLOADS/fd_ways"
	TRUTH=$output expect_ok "${COUNTS_AGREE[@]}"
}

# bats test_tags=vm-fds
@test "leaks and their origins are exact for every way into and out of a table" {
	account --leaks -- "$WORKLOADS/fd_ways"
	expect_status 123
	# io_uring opens in a kernel worker, which has no user stack.
	TRUTH=$output expect "${COUNTS_AGREE[@]}" "${LEAKS_AGREE[@]}" \
		'.leaks.fds[] | ("by_" + .comm) as $way | calls($way) or (.comm == "io_uring" and .stack == [])'
}

# bats test_tags=vm-fds
@test "random fd operations, forks, execs and threads give what /proc shows" {
	local seeds=${SEEDS:-${IN_GUEST:+1}}
	for seed in ${seeds:-1 2 3 4 5 6 7 8}; do
		echo "seed $seed"
		account --leaks -- "$WORKLOADS/fd_random" "$seed" 800
		expect_status 123
		TRUTH=$output expect "${COUNTS_AGREE[@]}" "${LEAKS_AGREE[@]}" \
			'.leaks.fds[] | calls("wander")'
	done
}

@test "an open counts once, even if another thread's scan comes on it before its event" {
	local before openers
	account -- "$WORKLOADS/fd_race" 1 0 </dev/null
	before=$(field .fds.opened)
	for openers in 1 3; do
		account -- "$WORKLOADS/fd_race" "$openers" $((300000 / openers)) </dev/null
		expect_ok ".fds.opened == $before + 300000" '.fds.closed == .fds.opened'
	done
}

start_others() {
	start "$ACT" repeat 1000000 [ open 20 close ]
	start "$ACT" repeat 1000000 [ open 1 close sleep 1 ]
}

# bats test_tags=vm-skips
@test "an fd that is put back is no leak, even if the kernel skips that event" {
	start_others
	# shellcheck disable=SC2016 # the inner shell expands these
	account --leaks=fds -- sh -c 'for job in 1 2 3 4; do
		(for round in $(seq 40); do ({ sleep 0.001; } 7</dev/zero; :) done) &
	done; wait' 7</dev/null
	expect_ok '.leaks.fds == []' '.procs.created > 160'
}

# bats test_tags=vm-skips
@test "--max-fds kills nobody for fds that a sleeper has closed, and still kills" {
	local child steps=()
	fence
	start_others
	# One at a time has 50 fds, and all keep their first three.
	for child in {1..30}; do
		steps+=(fork 1 '[' open 50 close mark "closed$child" hang ']' await "closed$child")
	done
	account --max-fds 147 -- "$ACT" close "${steps[@]}" mark fitted \
		repeat 1000 [ fork 1 [ hang ] ] hang
	expect_over fds
	[[ -e fitted ]]
	no_survivors
}

# bats test_tags=vm-skips
@test "the list of leaks is exact beside others that preempt the hooks" {
	local seed
	start_others
	for seed in 11 12; do
		account --leaks -- "$WORKLOADS/fd_random" "$seed" 800
		expect_status 123
		TRUTH=$output expect "${LEAKS_AGREE[@]}" \
			'.lost_events as $lost | .leaks.fds[] | calls("wander") or (.stack == [] and $lost > 0)'
		echo "# seed $seed: $(field .lost_events) events were skipped" >&3
	done
}

#!/usr/bin/env bats
# The fd ledger against the fd table itself. The workloads print what /proc showed them.
# bats file_tags=vm-fds
load helpers

COUNTS_AGREE=('.fds.opened == (truth | map(.opened) | add)'
	'.fds.closed == (truth | map(.closed) | add)' '.lost_events == 0')
LEAKS_AGREE=('(.leaks.fds | map([.pid, .fd]) | sort) == ([truth[].leaks[] | [.pid, .fd]] | sort)'
	'(.leaks.fds | map(select(.kind | IN("pipe", "device")) | .path) | sort) ==
		([truth[].leaks[].path | select(test("^(pipe|/dev)"))] | sort)')

@test "opens and closes are exact for every way into and out of a table" {
	account -- "$WORKLOADS/fd_ways"
	TRUTH=$output expect_ok "${COUNTS_AGREE[@]}"
}

@test "leaks and their origins are exact for every way into and out of a table" {
	account --leaks -- "$WORKLOADS/fd_ways"
	expect_status 123
	# io_uring opens in a kernel worker, which has no user stack.
	TRUTH=$output expect "${COUNTS_AGREE[@]}" "${LEAKS_AGREE[@]}" \
		'.leaks.fds[] | ("by_" + .comm) as $way | calls($way) or (.comm == "io_uring" and .stack == [])'
}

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

@test "no event is lost or counted twice while the first span makes the hooks load more" {
	# shellcheck disable=SC2016 # the inner shell expands these
	local churn='(n=0; until [ -e "$1" ]; do : </dev/null; /bin/true; n=$((n + 1)); done; echo $n) &
		"$0" span first --cpu 1m -- true; : >"$1"; wait'
	# The same script with no round, and with a known number of them, gives the cost of one.
	touch stopped
	account -- sh -c "$churn" "$BURSAR" stopped
	local fds procs each
	fds=$(jq .fds.opened "$REPORT") procs=$(jq .procs.created "$REPORT")
	account -- sh -c ': </dev/null; /bin/true; :'
	each=$(jq .fds.opened "$REPORT")
	account -- sh -c :
	each=$((each - $(jq .fds.opened "$REPORT")))
	account -- sh -c "$churn" "$BURSAR" stop
	expect_ok "$output > 0" ".procs.created == $procs + $output" \
		".fds.opened == $fds + $output * $each" '.lost_events == 0'
}

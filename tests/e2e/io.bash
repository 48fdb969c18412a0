# For the tests of bytes and faults, which run `scribe`.
# shellcheck disable=SC2034,SC2154 # the tests read these variables; bats sets output
SCRIBE=$WORKLOADS/scribe
MIB=1048576

need_storage() {
	[[ $(stat -f -c %T .) != @(tmpfs|ramfs) ]] || cannot "needs TMPDIR on a disk"
}

# expect_measured CONDITION...: after `scribe measure`, the job less that first process has what
# /proc/PID/io and wait4 gave for its child.
expect_measured() {
	# shellcheck disable=SC2016 # jq's variables
	TRUTH=$output expect_ok '.lost_events == 0' \
		'(.processes[] | select(.pid == truth[0].parent) | .counters) as $own | .counters as $all |
			truth[0].counters | to_entries[] | .value == $all[.key] - $own[.key]' \
		'. as $report | truth[0].counters | keys[] as $key | $report |
			.counters[$key] == ([.processes[].counters[$key]] | add) and
			.counters[$key] == ([.commands[].counters[$key]] | add)' "$@"
}

span_named() {
	echo ".spans[] | select(.name == \"$1\")"
}

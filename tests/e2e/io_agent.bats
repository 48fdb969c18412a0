#!/usr/bin/env bats
# Bytes and faults in the agent.
# shellcheck disable=SC2154 # bats sets stderr
load helpers
load agent
load io

setup() {
	set_up_agent
	cp "$SCRIBE" .
}

teardown() {
	clean_up_agent
}

@test "the operator's max-write holds for a client, whose bytes reach the metrics" {
	need_storage
	policy '[maximum]' 'max-write = 4M'
	start_agent
	job "$ALICE" --enforce report --max-write 1G -- ./scribe open out write 64 hang
	expect_over write ".budget | .by_operator and .limits.write == 4 * $MIB" \
		".budget.file.path == \"$(realpath out)\""
	has_metric 'bursar_job_breaches_total{budget="write"} 1'
	has_metric "bursar_job_storage_written_bytes_total $(field .counters.storage_written_bytes)"
}

@test "a scrape has what a watched process has written so far" {
	start as "$ALICE" ./scribe open /dev/null write 1 mark ready await go write 3 hang
	marked ready
	policy '[watch scribes]' "cgroup = /${FENCE##*/}" 'command = scribe'
	start_agent
	eventually has_metric 'bursar_watch_accounts{watch="scribes",command="scribe"} 1'
	touch go
	eventually has_metric "bursar_watch_written_bytes_total{watch=\"scribes\",command=\"scribe\"} $((3 * MIB))"
}

#!/usr/bin/env bats
# A span's memory and its counts of fds, threads and processes.
load helpers

# is NAME CONDITION
is() {
	echo "def mib(n): n * 1048576; .spans[] | select(.name | endswith(\"$1\")) | $2"
}

@test "each test has its own peak, retained memory and counts, whatever came before it" {
	ACT=$ACT PYTHONPATH=$ROOT/user/adapters/pytest PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 \
		account --heaviest 1 -- /usr/bin/python3 -B -m pytest -p pytest_bursar \
		-p no:cacheprovider --capture=no "$ROOT/tests/adapters/pytest/test_usage.py"
	expect_ok "$(is brief_peak '.memory | (.peak_bytes | near(mib(40); mib(3))) and .retained_bytes < mib(2)')" \
		"$(is lower_peak '.memory.peak_bytes | near(mib(20); mib(3))')" \
		"$(is nothing '.memory.peak_bytes < mib(2) and .threads.created + .procs.created == 0')" \
		"$(is retains '.memory.retained_bytes | near(mib(10); mib(1))')" \
		"$(is releases '.memory | (.retained_bytes | near(mib(-10); mib(1))) and .peak_bytes < mib(2)')" \
		"$(is test_fds '.fds == {opened: 9, peak: 7}')" \
		"$(is fewer_fds '.fds == {opened: 1, peak: 1}')" \
		"$(is threads '.threads == {created: 3, peak: 3} and .procs.created == 0')" \
		"$(is small_child '.memory.children_bytes < mib(5)')" \
		"$(is processes '.procs == {created: 2, peak: 1} and .threads.created == 4')" \
		"$(is processes '.memory | .children_bytes > mib(97) and .peak_bytes < mib(5)')"
	expect '.heaviest | INDEX(.measure) | map_values(.name | sub(".*::test_"; "")) |
		[.memory, .retained, .threads, .procs] == ["brief_peak", "retains", "processes", "processes"]'
	# shellcheck disable=SC2154 # bats sets it
	expect_text "$stderr" 'Heaviest by peak memory' test_brief_peak
	run "$BURSAR" report "$REPORT" --heaviest 2 --markdown -
	[[ $(grep -A 2 'by threads' <<<"$output") == *'- 4: '*test_processes*'- 3: '*test_threads* ]]
}

# bats test_tags=vm
@test "a span of a child has the figures of its tree" {
	account -- "$BURSAR" span tree -- "$ACT" allocate 30 crowd 2 repeat 3 [ fork 1 [ ] wait ]
	expect_ok "$(is tree '.threads.created == 2 and .procs == {created: 3, peak: 2}')" \
		"$(is tree '.memory | .peak_bytes > mib(25) and .retained_bytes == null')"
}

# bats test_tags=vm
@test "an outer span has the figures of an inner one, and spans that overlap have none" {
	account -- "$WORKLOADS/spanner" nest overlap-leak
	expect "$(is outer '.fds.opened >= 1 and .memory.peak_bytes >= 0 and .rss_bytes > 0')" \
		'[.spans[] | select(.overlapped)] | length >= 2 and all(.memory == null and .fds == null)'
}

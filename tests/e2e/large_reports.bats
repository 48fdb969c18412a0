#!/usr/bin/env bats
# Reports with more leaks than a summary shows, or than the agent sends.
# shellcheck disable=SC2154 # bats sets stderr
load helpers
load agent
load schema

setup() {
	set_up_agent
	cp "$WORKLOADS/hoard" .
}

teardown() {
	clean_up_agent
}

@test "20,000 leaks through the agent are counted in full, though the list is cut" {
	start_agent
	job "$ALICE" --leaks --junit junit.xml -- ./hoard 1000 100 20
	expect_status 123
	expect_text "$stderr" 'leaks   20,000 found' 'that the report has no room to list'
	grep -q '20,000 found' junit.xml
	expect '.leaks.omitted.fds > 0' '(.leaks.fds | length) + .leaks.omitted.fds == 20000'
	expect_event verdict '.leaks.fds == 20000'
	jq '.leaks.fds |= .[:3]' "$REPORT" >short.json
	expect_valid short.json
}

@test "in any address space, 20,000 leaks give a whole report, or none with 125 and the cause" {
	[[ $(ldd "$BURSAR") != *libasan* ]] || skip "ASan needs terabytes of address space"
	local kib outcomes=''
	for kib in 30000 60000 90000 125000 250000 1000000; do
		rm -f "$REPORT"
		run --separate-stderr prlimit --as=$((kib * 1024)) "$BURSAR" run --leaks --user root \
			--json "$REPORT" -- ./hoard 1000 4 20 3>&-
		outcomes+=" $status"
		if ((status == 123)); then
			[[ $(grep -c '"function": "main"' "$REPORT") == 20000 ]]
			[[ $(tail -n 1 "$REPORT") == '}' ]]
		else
			expect_status 125
			expect_text "$stderr" memory
			[[ ! -e $REPORT ]]
		fi
	done
	[[ $outcomes == ' 125'*' 123' ]]
}

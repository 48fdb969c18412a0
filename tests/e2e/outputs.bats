#!/usr/bin/env bats
# The report outlives what the command does to its folder, and names are no commands in a CI log.
# shellcheck disable=SC2154 # bats sets stderr
load helpers

@test "the report is written although the command removes or moves its folder" {
	local command
	for command in 'rm -r out/reports' 'rm -r out' 'mv out elsewhere'; do
		mkdir -p out/reports
		chown 61001:61002 out/reports
		chmod 750 out/reports
		REPORT=out/reports/r.json account -- sh -c "$command; exit 3"
		expect_status 3
		REPORT=out/reports/r.json expect '.command_exit == 3'
		[[ $(stat -c %u:%g:%a out/reports) == 61001:61002:750 ]]
	done
}

@test "a folder is not made anew behind a symlink that the command plants" {
	mkdir -p out/reports other
	REPORT=out/reports/r.json account -- sh -c 'rm -r out; ln -s other out'
	expect_status 125
	[[ -z $(ls other) ]]
}

@test "names that CI runners would obey stay text, in every output that can reach a log" {
	local names=('##[error]x' '###[group]x' '##vso[task.complete]' '##teamcity[buildProblem]'
		$'section_start:1:x\r\e[0K' 'travis_fold:start:x' $'\n::error::x' '::error::x') name
	for name in "${names[@]}"; do
		cp "$ACT" "./$name"
	done
	GITHUB_ACTIONS=true REPORT=/dev/stdout account --leaks -- bash -c '
		for name; do exec {fd}<"$name"; (exec -a "$name" "./$name" open 1); done
		"$0" span "::error::##[error]x" -- "./$1" open 1; exec "./$1"' "$BURSAR" "${names[@]}"
	expect_status 123
	expect_text "$stderr" '\x23#[error]x' '\x23#vso[' '\x23#teamcity[' '\x73ection_start:'
	run ! grep -E '##[a-z]*\[|section_start:|travis_fold:|^\s*::error::x' <<<"$output$stderr"
	run -127 "$BURSAR" run -- '##[error]missing'
	[[ $output != *'##['* ]]
}

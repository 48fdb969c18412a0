#!/usr/bin/env bats
# The reports of real runs.
# shellcheck disable=SC2016,SC2154 # jq expands its own; bats sets stderr
load helpers
load browser
load schema

# save STATUS NAME COMMAND OPTION...: writes NAME.json.
save() {
	need root
	run "-$1" "$BURSAR" "$3" --json "$2.json" "${@:4}" 3>&-
}

pipe_lines() {
	grep -n 'TRY(pipe(' "$ROOT/tests/workloads/leaky.c" | head -n 3 | cut -d : -f 1
}

@test "real reports of every kind and verdict fit the schema, and render in every format" {
	save 0 clean run -- true
	save 1 failed run --track cpu -- false
	save 127 missing run -- ./no-such-command
	save 124 hung run --blocked 50ms -- "$ACT" thread 1 [ deadlock ] read-pipe
	save 124 runaway run --cpu 20ms -- "$ACT" fork 2 [ loop ] wait
	save 123 leaky run --leaks=fds,threads,procs,maps --leftovers kill --settle 0 -- sh -c \
		'for kind in kinds threads maps; do "$0" $kind; done; sleep 60 &' "$WORKLOADS/leaky"
	save 0 spans run -- sh -c '"$0" span quick --window 1s --json own.json -- true
		"$0" span hung --blocked 20ms -- sleep 60; true' "$BURSAR"
	save 125 incomplete run --leaks-in no-such-program -- true

	start "$ACT" mark ready await go open 2 mark opened hang
	marked ready
	save 0 attach attach --pid "$STARTED" --for 20ms
	"$BURSAR" baseline --pid "$STARTED" --resident libc:100M --json baseline
	touch go
	marked opened
	save 123 check check --settle 0 baseline
	save 0 soak soak --iterations 20 --tolerance rss=10M --send echo -- cat

	[[ $(jq -r .verdict ./*.json | sort -u | xargs) == 'failed incomplete leak ok over_budget' ]]
	expect_valid ./*.json
	local report
	for report in *.json; do
		"$BURSAR" report "$report" --text text --html html --markdown md --junit xml --trace trace
		xmllint --noout xml
		run ! grep -wiE 'nan|inf|\(null\)' text html md xml
	done
}

@test "a saved report renders as the run itself did" {
	account --leaks --html live.html --junit live.xml -- "$WORKLOADS/leaky" spawn
	"$BURSAR" report "$REPORT" --html saved.html --junit saved.xml --text saved.txt
	cmp live.html saved.html
	cmp live.xml saved.xml
	# shellcheck disable=SC2154 # bats sets it
	[[ $stderr == "$(<saved.txt)" ]]
}

@test "JUnit has a real leak as a failure, with its stack" {
	need xmllint
	account --leaks --junit xml -- "$WORKLOADS/leaky" spawn
	[[ $(xmllint --xpath 'concat(count(//testcase), //testsuite/@failures)' xml) == 11 ]]
	expect_text "$(xmllint --xpath 'string(//failure)' xml)" '20 fds (pipe) leaked' \
		"leaky.c:$(pipe_lines | head -n 1))"
}

@test "on GitHub Actions each leak is annotated at its line, and the step summary is added to" {
	echo earlier >summary
	GITHUB_ACTIONS=true GITHUB_WORKSPACE=$ROOT GITHUB_STEP_SUMMARY=$PWD/summary \
		account --leaks -- "$WORKLOADS/leaky" spawn
	diff <(pipe_lines) \
		<(grep -oP '^::error file=tests/workloads/leaky.c,line=\K\d+' <<<"$stderr" | sort -n)
	expect_text "$(<summary)" $'earlier\n\n## bursar: leaks found' start_helper
}

@test "in Chromium, markup that a real job chose for its name, program and files stays text" {
	need chromium xmllint
	local folder='<img src=x onerror=alert(1)>' name='<script>"&lt;'
	mkdir "$folder"
	cp "$WORKLOADS/leaky" "$folder/$name"
	account --leaks --html page.html -- env -C "$folder" "./$name" kinds
	browse page.html >dom
	[[ $(ask dom 'count(//script | //img | //@src | //@onerror)') == 0 ]]
	expect_text "$(ask dom 'string(//header)')" 'leaks found' "leaked by $name" 'more leaks'
	expect_text "$(ask dom 'string(//body)')" "/$folder/leaked file"
	[[ $(ask dom "count(//td[contains(., '$name')])") != 0 ]]
}

@test "a real trace has the fields that its format requires, and the report's figures" {
	account --trace trace -- "$ACT" fork 2 [ name child spin 30 ] wait open 9 sleep 100
	local wall
	wall=$(field .wall_ns)
	REPORT=trace expect '.traceEvents[] | (.ph | IN("M", "X", "C")) and (.name | type == "string") and
			([.pid, .tid, .ts] | all(at_least(0))) and (.args | type == "object")' \
		".traceEvents[] | select(.ph == \"X\") | .dur >= 0 and .ts + .dur <= $wall / 1000 + 1" \
		'[.traceEvents[] | select(.ph == "X" and .name == "child") | .dur >= 30000] == [true, true]' \
		'[.traceEvents[] | select(.ph == "C")] | group_by(.name) | length == 5 and
			all(map(.ts) | . == sort)'
}

@test "the command cannot redirect a report, and may make its folder anew" {
	need root
	mkdir out build other
	echo precious >other/r
	"$BURSAR" run --json out/r --html build/r -- \
		sh -c 'mv out moved; ln -s other out; rmdir build; mkdir build; ln -s ../other/r build/r'
	[[ $(<other/r) == precious && $(jq -r .verdict moved/r) == ok && $(<build/r) == *'</html>' ]]
}

#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the programs are jq's; bats sets stderr
load helpers
load io

OLD=$ROOT/tests/data/0.1.0

# save FILE [CHANGE]: a run of ten tests, t1 to t10, of which each takes 100 ms more than the last.
save() {
	mkdir -p "$(dirname "$1")"
	jq -n 'def t(n): .spans[] | select(.name == "t\(n)");
		{schema: 1, kind: "run", name: "suite", verdict: "ok", command_exit: 0, procs: {created: 0},
		spans: [range(1; 11) | {name: "t\(.)", verdict: "ok", cpu_ns: (. * 1e8),
			memory: {peak_bytes: 0}, procs: {created: 0},
			counters: {written_bytes: 0, major_faults: 0}}]} |
		'"${2:-.}"' | .cpu_ns = ([.spans[].cpu_ns] | add)' >"$1"
}

setup() {
	set_up
	save main/1.json
	cp main/1.json main/2.json
	cp main/1.json main/3.json
}

# compare CHANGE [OPTION...]
compare() {
	save new.json "$1"
	run --separate-stderr "$BURSAR" compare main --to new.json --json "$REPORT" "${@:2}"
}

# refused TEXT ARGUMENT...
refused() {
	run --separate-stderr "$BURSAR" "${@:2}"
	expect_status 125
	expect_text "$stderr" "$1"
}

@test "real runs: the span that starts one more process is named, and no other" {
	local run extra=0
	for run in real/1 real/2 real/3 same heavier; do
		mkdir -p real
		[[ $run != heavier ]] || extra=1
		REPORT=$run.json account -- sh -ec '"$0" span steady -- "$1" fork 1 [ ] wait
			"$0" span changed -- "$1" fork $((1 + $2)) [ ] wait allocate $((1 + 30 * $2))' \
			"$BURSAR" "$ACT" "$extra"
		expect_status 0
	done
	run "$BURSAR" compare real --to same.json --measures procs,threads,fds,memory,written
	expect_status 0
	run "$BURSAR" compare real --to heavier.json --measures procs,memory --json "$REPORT"
	expect_status 123
	expect '[.heavier[] | select(.kind == "test") | [.name, .measure]] ==
		[["changed", "memory"], ["changed", "procs"]]'
	expect_text "$output" 'test changed' 'processes started: 2, up from 1 (+1)'
}

@test "a slower runner is discounted and said, and a slower test on it is still named" {
	compare '.spans[].cpu_ns *= 2'
	expect_status 0
	expect_text "$output" 'nothing got heavier' '2.00 times the CPU time throughout'
	compare '.spans[].cpu_ns *= 2 | t(1).cpu_ns *= 1.5'
	expect_status 123
	expect '.heavier | map([.name, .base, .new]) == [["t1", ms(100), ms(150)]]'
	compare '.spans[].cpu_ns *= 2' --same-runner
	expect_status 123
	expect_text "$output" '10 tests and 1 total got heavier'
}

@test "one test that is most of the suite cannot pass for the runner" {
	local run
	for run in 1 2 3; do
		save "main/$run.json" 't(10).cpu_ns = 1e12'
	done
	compare 't(10).cpu_ns = 2e12'
	expect_status 123
	expect '.pace == 1' '.heavier | map(.name) == ["t10", "suite"]'
}

@test "a cost that has moved from one test to another fails nothing, but excuses only one" {
	compare 't(1).cpu_ns += 8e7 | t(2).cpu_ns -= 9e7'
	expect_status 0
	expect_text "$output" 'test t1' 'about as much has gone from t2'
	compare 't(1).cpu_ns += 2e8 | del(t(2))'
	expect_status 0
	compare 't(1).cpu_ns += 8e7 | t(3).cpu_ns += 1.2e8 | t(2).cpu_ns -= 9e7 | t(10).cpu_ns = 1'
	expect_status 123
	expect '.heavier | map(.name) == ["t3"]'
}

@test "new, missing and failed tests are listed, and a new one does not make the total heavier" {
	compare 't(1) += {name: "added", cpu_ns: 9e9, procs: {created: 4}} | .procs.created = 4 |
		t(2).verdict = "failed" | t(3).overlapped = true |
		.spans += [{name: "parallel", verdict: "ok", overlapped: true, cpu_ns: 9e9}]'
	expect_status 0
	expect '.new | map(.name) == ["added", "parallel"]' '.missing | map(.name) == ["t1"]' \
		'.not_compared | map(.name) == ["t2", "t3"]' '.compared == {tests: 7, commands: 0, totals: 1}'
	expect_text "$output" 'test added' 'test t1' 't2: it did not pass' 't3: it overlapped'
}

@test "what depends on the runner fails only if it is asked for, and a clean repeat clears a test" {
	compare 't(1).counters.major_faults = 5000'
	expect_status 0
	expect_text "$output" 'fails nothing' 'major faults: 5,000'
	compare 't(1).counters.major_faults = 5000' --measures 'CPU, major-faults'
	expect_status 123
	compare 't(1).counters.written_bytes = 5e6'
	expect_status 123
	save pr/repeat.json
	cp new.json pr
	run "$BURSAR" compare main --to pr
	expect_status 0
}

@test "every view names the test, and its name stays text" {
	need xmllint
	local name='t(1).name = "<b>|`x` @all\n::error::"' run
	for run in 1 2 3; do
		save "main/$run.json" "$name"
	done
	compare "t(1) += {cpu_ns: 2e8, procs: {created: 1}} | t(2).name = \"added\" | $name" \
		--junit junit.xml --html page.html --markdown -
	expect_status 123
	expect_text "$output" '## bursar compare: 1 test got heavier' \
		'| test `<b>\x7c\x60x\x60 @all\x0a::error::` | CPU time | 100 ms | 200 ms | +100% |'
	expect_text "$stderr" 'test <b>|`x` @all\x0a::error::'
	expect_text "$(<page.html)" 'test &#60;b&#62;' 'processes started' added
	[[ $(xmllint --xpath 'concat(//testsuite/@tests, " ", count(//testcase), " ", count(//failure),
		" ", count(//skipped))' junit.xml) == '13 13 1 2' ]]
	expect_text "$(xmllint --xpath 'string(//failure)' junit.xml)" 'CPU time' 'processes started'
}

@test "too little data is no pass" {
	compare '.spans = [{name: "other", verdict: "ok", cpu_ns: 1}]'
	expect_status 125
	expect_text "$output" 'too little data: no test has figures'
	refused 'takes 3 base runs, and there are 2' compare main --to main/3.json --junit junit.xml
	grep -q '<error message=' junit.xml
	mkdir empty
	refused 'names no report' compare main --to empty
	refused 'no report was found' suggest empty
}

@test "bad input is refused by name, and no report is overwritten" {
	save new.json
	refused 'name the base reports' compare main
	refused "no measure 'speed'" compare main --to new.json --measures speed
	refused 'is one of the reports' compare main --to new.json --json main/2.json
	cmp main/1.json main/2.json
	refused 'at least 1' suggest --headroom 0.5 main
	sed -i '20s/$/ ?/' new.json
	refused "'new.json' is damaged or not JSON: line 20" compare main --to new.json
	head -n 30 main/1.json >new.json
	refused 'ends too soon' suggest new.json
}

@test "a report may come with a BOM and CRLF from a pipe, and a saved comparison is passed over" {
	compare .
	cp "$REPORT" main/comparison.json
	run "$BURSAR" compare main --to - < <(printf '\357\273\277' && sed 's/$/\r/' new.json)
	expect_status 0
	expect_text "$output" 'Compared 10 tests' 'Skipped 1 JSON file'
}

@test "reports of release 0.1.0 are compared, and what they lack is said" {
	local run
	for run in 1 2 3; do
		cp "$OLD/spans.json" "main/$run.json"
	done
	jq '.spans[0] += {cpu_ns: 1e9, memory: {peak_bytes: 1}}' "$OLD/spans.json" >new.json
	run "$BURSAR" compare main --to new.json
	expect_status 123
	expect_text "$output" 'test clean' 'For 1 test the base runs lack these measures, which were not compared: memory.'
	run "$BURSAR" suggest "$OLD"
	expect_status 0
	expect_text "$output" 'No stall' 'blocked = ' 'Left out: '
}

@test "suggested budgets pass the job, and stop it when it runs away" {
	account -- "$ACT" allocate 20 fork 3 [ sleep 20 ] wait
	"$BURSAR" suggest --headroom 3 "$REPORT" >bursar.ini
	expect_text "$(<bursar.ini)" 'at least 3 times' 'stall = ' 'which leaves'
	account --config bursar.ini -- "$ACT" allocate 20 fork 3 [ sleep 20 ] wait
	expect_ok '.budget.limits | .procs == 12 and .wall == null and .rss > 0 and .cpu > 0'
	account --config bursar.ini -- "$ACT" fork 20 [ hang ] wait
	expect_over procs
}

@test "suggested budgets pass a job that reserves more space than it writes" {
	need_storage
	account -- fallocate -l 300M big
	rm big
	"$BURSAR" suggest "$REPORT" >bursar.ini
	expect_text "$(<bursar.ini)" '# max-write = '
	account --config bursar.ini -- fallocate -l 300M big
	expect_ok
}

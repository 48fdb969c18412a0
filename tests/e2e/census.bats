#!/usr/bin/env bats
# shellcheck disable=SC2154 # bats sets stderr
load helpers

# span NAME WINDOW RUNNING WAITING BLOCKED [FIELDS]: times in milliseconds.
span() {
	local ms=000000
	echo "{name: \"$1\", window_ns: $2$ms, wall_ns: $(($3 + $4 + $5))$ms, cpu_ns: $3$ms,
		wait_ns: $4$ms, retries: false, verdict: \"ok\", wall_split: {running_ns: $3$ms,
		waiting_ns: $4$ms, io_ns: 0, blocked_ns: $5$ms}} + {${6:-}}"
}

# save FILE SPAN...
save() {
	local IFS=,
	mkdir -p "$(dirname "$1")"
	jq -n "{schema: 1, kind: \"run\", verdict: \"ok\", spans: [${*:2}]}" >"$1"
}

census() {
	run --separate-stderr "$BURSAR" census --json "$REPORT" "$@"
}

refused() {
	census "${@:2}"
	expect_status 125
	expect_text "$stderr" "$1"
}

@test "each instance is exposed, handled or safe, the most fragile first" {
	save a.json "$(span txn 5000 100 0 0)" "$(span txn 5000 1000 0 1000)" \
		"$(span txn 5000 2000 0 0 'retries: true')" "$(span plain 0 9000 0 0)"
	census --slowdown 5 a.json
	expect_status 123
	expect_text "$output" 'Read 1 report and 4 spans, 3 with a window' \
		'1 exposed, 1 handled, 1 safe'
	[[ ${lines[1]} == 'exposed      4.0x'*'txn (a.json)' ]]
	expect '[.instances[] | [.status, .survives, .predicted_ns / 1e6]] ==
		[["exposed", 4, 6000], ["handled", 2.5, 10000], ["safe", 50, 500]]'
	census --slowdown 4x a.json
	expect_status 0
}

@test "two in a row do not add up to one" {
	save a.json "$(span txn 5000 400 0 0)" "$(span txn 5000 400 0 0)"
	census a.json
	expect_status 0
	expect '.slowdown == 10' '.safe == 2'
}

@test "only time on a CPU stretches" {
	save a.json "$(span starved 1000 50 4000 0)" "$(span asleep 1000 0 0 900)" \
		"$(span parallel 1000 80 0 0 'cpu_ns: 640000000')" \
		"$(span unsplit 1000 50 4000 100 'wall_split: null')" "$(span late 1000 1 0 1001)"
	census a.json
	expect '[.instances[] | [.name, .survives]] == [["late", 0], ["parallel", 12.5],
		["unsplit", 18], ["starved", 20], ["asleep", null]]' '.exposed == 1'
	expect_text "$output" 'starved (a.json), overran as recorded'
}

@test "folders are searched, each report counts once, and other files are passed over" {
	save in/a.json "$(span a 1000 1 0 0)"
	save in/deep/B.JSON "$(span b 1000 1 0 0)"
	ln -s .. in/deep/up
	ln -s a.json in/again.json
	echo junk >in/log.txt
	"$BURSAR" census --json in/census.json in
	"$BURSAR" report in/a.json --trace in/trace.json
	census in in/a.json in/deep
	expect_status 0
	expect '.reports == 2' '.safe == 2' '.skipped == 2'
}

@test "with JSON on stdout, the table goes to stderr" {
	save a.json "$(span a 1000 1 0 0)"
	run --separate-stderr "$BURSAR" census --json - a.json
	[[ $(jq .safe <<<"$output") == 1 ]]
	expect_text "$stderr" '1 safe'
}

@test "too little to judge by is an error, never a pass" {
	mkdir empty
	save none.json
	save plain.json "$(span a 0 1 0 0)"
	save untimed.json '{name: "a", window_ns: 5}'
	save in/good.json "$(span a 1000 1 0 0)"
	jq '.verdict = "incomplete"' in/good.json >partial.json
	head -c 50 in/good.json >in/cut.json
	refused 'no report was found' empty
	expect_text "$output" 'Read 0 reports and 0 spans'
	refused 'hold no spans' none.json
	refused 'no span declares a window' plain.json
	refused "times of span 'a'" untimed.json
	refused "'partial.json' is incomplete" partial.json
	refused "'in/cut.json' is damaged" in
	refused 'No such file' in/good.json absent
	refused 'name saved reports'
	refused 'at least 1' --slowdown 0.5 in/good.json
	refused '--slowdown: ' --slowdown fast in/good.json
}

@test "a census never replaces a report" {
	save "$REPORT" "$(span a 1000 1 0 0)"
	refused 'would replace the report' .
	expect '.kind == "run"'
}

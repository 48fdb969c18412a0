#!/usr/bin/env bats
# What release 0.1.0 wrote or accepted opens whole. tests/scripts/make-fixtures made the JSON files.
# shellcheck disable=SC2016,SC2154 # the programs are jq's; bats sets stderr
load helpers
load agent
load schema

OLD=$ROOT/tests/data/0.1.0
REPORTS=(run loop hang leaks spans span attach check soak)

teardown() {
	clean_up_agent
}

# expect_kept OLD NEW: each value of one JSON file, even an empty list, has its place in the other.
expect_kept() {
	local lost
	lost=$(jq -rn --slurpfile old "$1" --slurpfile new "$2" '$old[0] | paths as $path |
		(getpath($path) | if type == "array" then length else scalars end) as $value |
		select([$new[0] | getpath($path)? | if type == "array" then length else . end] != [$value]) | $path | join(".")')
	[[ -z $lost ]] || fail "of $1, these are lost or changed:" "$lost"
}

@test "each kind of report fits the schema, and comes back with every value" {
	local name files=()
	for name in "${REPORTS[@]}"; do
		"$BURSAR" report "$OLD/$name.json" --json "$name.json"
		expect_kept "$OLD/$name.json" "$name.json"
		files+=("$OLD/$name.json" "$name.json")
	done
	expect_valid "${files[@]}"
}

@test "each view of each kind of report shows its findings" {
	local name wanted words view
	while read -r name wanted; do
		"$BURSAR" report "$OLD/$name.json" --text text --markdown markdown --html html \
			--junit junit --trace trace
		IFS='|' read -ra words <<<"$wanted"
		for view in text markdown html junit; do
			# Markdown escapes punctuation.
			expect_text "$(tr -d '\134' <"$view")" "${words[@]}" || fail "in the $view of $name"
		done
		jq -e '.traceEvents | type == "array"' trace >/dev/null
	done <<-'END'
		run status 3|stray|keeper
		loop 100 ms|step_loop|act.c:71
		hang 200 ms|locker|step_deadlock|reader|step_read_pipe|step_ask|server
		leaks leak_every_kind|/srv/leaked file|leak_sockets|cycle_pool|map_buffer|stray|zombie
		spans everything|leak_fd|leak_thread|leak_map|slow|step_loop|stuck|step_deadlock|objects
		span /dev/null|step_open
		attach --max-fds|7 fds open
		check /dev/zero|one_of_each
		soak fds|objects|grows steadily
	END
}

@test "census reads the spans of a report as it did" {
	cd "$OLD"
	run "$BURSAR" census --json "$REPORT" spans.json
	expect_status 123
	expect_kept census.json "$REPORT"
}

# rebind PID: the saved baseline, with the numbers that this process has in place of the recorded
# one's. They come from /proc, and the form of each id stays that of the release.
rebind() {
	local fd tasks child mapping device numbers=''
	tasks=$(printf '%s\n' /proc/"$1"/task/* | sed 's,.*/,,' | grep -vx "$1")
	child=$(pgrep -P "$1")
	read -ra mapping < <(grep memfd:cache "/proc/$1/maps")
	device=${mapping[3]}
	for fd in {0..6}; do
		numbers+=$(awk -v ORS=, '/^(mnt_id|ino|eventfd-id):/ { print "\"" $1 "\": \"" $2 "\"" }' \
			"/proc/$1/fdinfo/$fd" | sed 's/^/{/; s/,$/},/')
	done
	jq --arg boot "$(</proc/sys/kernel/random/boot_id)" --arg space "$(readlink /proc/self/ns/pid)" "
		def task(key; id; ticks): .[key] = id | .id |= sub(\"^[0-9]+ started:[0-9]+\"; \"\(id) started:\(ticks)\");
		. + {boot_id: \$boot, pid_namespace: \$space, pid: $1, start_ticks: $(stat_field "$1" 22)} |
		.threads[0] |= task(\"tid\"; $1; $(stat_field "$1" 22)) |
		.threads[1] |= task(\"tid\"; $tasks; $(stat_field "$tasks" 22)) |
		.procs[0] |= task(\"pid\"; $child; $(stat_field "$child" 22)) |
		.maps[0].id |= sub(\"^0x[0-9a-f]+ device:[0-9]+ inode:[0-9]+\";
			\"0x${mapping[0]%-*} device:$((16#${device%:*} << 8 | 16#${device#*:})) inode:${mapping[4]}\") |
		.fds[] |= ([${numbers%,}][.fd] as \$now | .id |= (
			sub(\"mount:[0-9]+ inode:[0-9]+\"; \"mount:\(\$now[\"mnt_id:\"]) inode:\(\$now[\"ino:\"])\") |
			sub(\"eventfd-id:[0-9]+\"; \"eventfd-id:\(\$now[\"eventfd-id:\"])\")))" "$OLD/baseline.json"
}

@test "a baseline still tells what the process had from what it has gained" {
	local said
	mkfifo said
	exec {said}<>said
	start "$WORKLOADS/one_of_each" >said 2>/dev/null
	read -r -t "$PATIENCE" -u "$said"
	rebind "$STARTED" >baseline
	run --separate-stderr "$BURSAR" check baseline --settle 0 --json "$REPORT"
	expect_status 0
	kill -USR1 "$STARTED"
	read -r -t "$PATIENCE" -u "$said"
	exec {said}<&-
	jq '.resident[0] += {bytes: 4096, tolerance: 4096}' baseline >tight
	run --separate-stderr "$BURSAR" check tight --settle 0 --json "$REPORT"
	expect_status 123
	expect '.leaks | [.fds[].path] == ["/dev/zero"] and .threads + .procs + .maps == []' \
		'.leaks.gauges | map([.baseline, .value, .tolerance]) == [[4096, 65536, 4096]]'
}

@test "every key of a repository's policy file has its effect" {
	account --config "$OLD/bursar.ini" -- "$WORKLOADS/leaky" kinds
	expect_status 123
	expect '.budget | .enforce == "report" and .scale == 2' \
		'.budget.limits | [.cpu, .blocked, .stall, .wall, .deadline | . / 1e9] == [600, 30, 90, 5400, 7170]' \
		'.budget.limits | [.fds, .threads, .procs, .rss] == [500, 400, 300, 1610612736]' \
		'.leaks | .threads == [] and .maps == [] and .excused >= 4' \
		'[.leaks.fds[].kind] | contains(["epoll", "signalfd"]) and
			all(IN("eventfd", "timerfd", "inotify", "socket") | not)'
}

@test "every section of the agent's policy has its effect" {
	set_up_agent
	cp "$OLD/agent.ini" .
	start_agent
	local limits='.budget.limits | [.cpu, .wall, .stall, .blocked | . / 1e9] + [.threads, .fds, .procs, .rss]'
	job "$ALICE" -- true
	expect_ok "$limits == [3600, 21600, 900, 3600, 4000, 900, 800, 12884901888]"
	job "$BOB" -- true
	expect_ok "$limits == [14400, 21600, 900, 3600, 4000, null, null, null]"
	scrape | grep -q '^bursar_watch_accounts{watch="app".* 0$'
}

#!/usr/bin/env bats
# What is counted and has no identity: inotify watches, epoll registrations, mappings, dead stacks.
# shellcheck disable=SC2154 # bats sets stderr
load helpers
load agent

setup() {
	set_up_agent
	ulimit -S -s 8192
}

teardown() {
	clean_up_agent
}

# start_piler [WRAPPER...]: sets PID. It takes its orders from `cycles`.
start_piler() {
	mkfifo orders
	start "$@" sh -c 'exec "$0" <>orders >>answers' "$WORKLOADS/piler"
	PID=$STARTED DONE=0
	cycles 1 nothing
}

# cycles N NAME...
cycles() {
	local name i
	for name in "${@:2}"; do
		for ((i = 0; i < $1; i++)); do echo "$name"; done >orders
		DONE=$((DONE + $1))
		marked answers "$DONE"
	done
}

@test "soak names each thing that piles up, by the worker's own count, and passes its tidy twin" {
	local name sends=()
	for name in inotify epoll mapping thread; do
		sends+=(--send "$name" --send "tidy-$name")
	done
	run --separate-stderr "$BURSAR" soak --json "$REPORT" --no-probes --iterations 50 "${sends[@]}" \
		--tolerance rss=1G -- "$WORKLOADS/piler"
	expect_status 123
	expect '[.soak.scenarios[] | [.measures[] | select(.trend == "steady") | "\(.name) \(.growth)"]] ==
		[["inotify_watches 50"], [], ["epoll_registrations 50"], [], ["mappings 10000"], [],
		 ["mappings 100", "unjoined_threads 50"], []]'
	expect_text "$stderr" 'inotify watches grow steadily' 'never joined' 'pthread_join'
}

@test "a gauge may have the name of a tally" {
	run --separate-stderr "$BURSAR" soak --json "$REPORT" --iterations 20 --send tidy-epoll \
		--gauge 'mappings=echo 7' -- "$WORKLOADS/piler"
	expect_status 0
	expect '[.soak.scenarios[0].measures[] | select(.name == "mappings") | .baseline] == [7]'
}

@test "check passes tidy cycles, glibc's cache of stacks and an old fd's registration, and names the rest" {
	start_piler
	"$BURSAR" baseline --pid "$PID" --json baseline --quiet
	cycles 3 tidy-inotify tidy-epoll tidy-mapping tidy-thread
	cycles 1 register
	"$BURSAR" check baseline --settle 0
	cycles 30 inotify epoll mapping thread
	run --separate-stderr "$BURSAR" check baseline --settle 0 --json "$REPORT"
	expect_status 123
	expect '[.leaks.gauges[] | [.name, .value - .baseline]] | .[2][0] == "mappings" and del(.[2]) ==
		[["inotify_watches", 30], ["epoll_registrations", 31], ["unjoined_threads", 30]]' \
		".leaks.gauges[2].value == $(wc -l <"/proc/$PID/maps")"
	expect_text "$stderr" 'inotify_rm_watch' 'never joined'
	"$BURSAR" check baseline --settle 0 --leaks=procs
}

@test "the sidecar logs them and has them as metrics" {
	start_piler fenced
	policy '[watch app]' "cgroup = ${FENCE##*/}" 'every = 100ms' 'warm-up = 0' 'settle = 0'
	start_agent --sidecar
	eventually has_grown inotify_watches 0
	cycles 12 inotify thread
	eventually has_grown inotify_watches 12
	eventually has_grown unjoined_threads 12
	await_event growth
	grep -q '"gauges":\[{"name":"inotify_watches","baseline":0' "$LOG"
}

has_grown() {
	scrape | grep -q "^bursar_watch_growth{.*kind=\"$1\"} $2$"
}

#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # the commands are for soak's shell; bats sets stderr
load helpers

soak() {
	run --separate-stderr "$BURSAR" soak --json "$REPORT" "$@"
}

# The jq path of one measure of one scenario.
measure() {
	echo ".soak.scenarios[] | select(.name == \"$1\") | .measures[] | select(.name == \"$2\")"
}

@test "a leak of 16 bytes an iteration is caught in 20,000 iterations" {
	soak --iterations 20000 --send leak -- "$WORKLOADS/soaked"
	expect_status 123
	# malloc rounds 16 bytes up to 32.
	expect '.kind == "soak"' '.verdict == "leak"' '.soak.scenarios[0].iterations == 20000' \
		"$(measure leak rss) | .trend == \"steady\" and (.growth | near(640000; 64000))"
	expect_text "$stderr" 'rss grows steadily' 'per iteration'
}

@test "a worker with a warming cache passes 20 times out of 20" {
	for _ in {1..20}; do
		run --separate-stderr "$BURSAR" soak --iterations 1500 --send cache -- "$WORKLOADS/soaked"
		expect_status 0
		[[ $stderr =~ rss.*\+1\.[0-9]+\ MiB ]] || fail "the cache did not grow:" "$stderr"
	done
}

# bats test_tags=vm
@test "each scenario gets its own verdict, and a step is no leak" {
	soak --send fds --send clean --send step --send objects --iterations 600 -- "$WORKLOADS/soaked"
	expect_status 123
	expect '[.soak.scenarios[].verdict] == ["leak", "ok", "ok", "leak"]' \
		"$(measure fds fds) | .growth == 600" \
		"$(measure step rss) | .trend == \"step\" and .growth > 8000000" \
		"$(measure objects objects) | .trend == \"steady\" and .growth == 600"
}

@test "--only picks a scenario, and --tolerance allows growth" {
	soak --send fds --send threads --only threads --iterations 20 -- "$WORKLOADS/soaked"
	expect_status 123
	expect '[.soak.scenarios[].name] == ["threads"]' "$(measure threads threads) | .growth == 20"
	soak --send fds --iterations 20 --tolerance fds=25 -- "$WORKLOADS/soaked"
	expect_status 0
}

@test "shell commands drive a worker's child, and read a gauge" {
	mkfifo requests answers
	soak --iterations 30 --ready 'test -e ready' --gauge 'lines=wc -l <log' \
		--scenario 'open=echo fds >requests; head -n 1 answers >>log' \
		-- sh -c '"$0" <>requests 1<>answers & echo $! >ready; wait' "$WORKLOADS/soaked"
	expect_status 123
	expect "$(measure open fds) | .growth == 30" "$(measure open lines) | .growth == 30"
	eventually gone "$(<ready)"
}

@test "a worker given by --pid is left running" {
	start sleep 100
	soak --pid "$STARTED" --iterations 10 --scenario 'idle=kill -0 $BURSAR_WORKER'
	expect_status 0
	alive "$STARTED"
}

@test "a failing, crashing or hanging worker does not pass" {
	soak --send nonsense --send clean -- "$WORKLOADS/soaked"
	expect_status 123
	expect '[.soak.scenarios[].verdict] == ["failed", "ok"]'
	soak --send crash -- "$WORKLOADS/soaked"
	expect_status 123
	expect_text "$stderr" 'the worker has ended'
	soak --send hang --timeout 200ms -- "$WORKLOADS/soaked"
	expect_status 123
	expect_text "$stderr" '--timeout'
	run -127 "$BURSAR" soak --send clean -- ./missing
}

@test "a program soaks its own loops through the library" {
	soak -- "$WORKLOADS/soaked" 20000 cache leak objects nonsense
	expect_status 123
	expect '[.soak.scenarios[].verdict] == ["ok", "leak", "leak", "failed"]' '.verdict == "failed"' \
		"$(measure leak malloc) | .trend == \"steady\" and (.growth | near(640000; 6400))"
	expect_text "$output" 'cache: verdict 1' 'leak: verdict 2' 'nonsense: verdict 4'
	soak --only cache -- "$WORKLOADS/soaked" 20000 cache leak
	expect_status 0
	expect_text "$output" 'leak: verdict 6'
}

# LeakSanitizer cannot work under strace.
# bats test_tags=unsanitized
@test "under a run, a sample is not read by the thread that judges budgets" {
	need root strace
	run --separate-stderr strace -f -o trace -e trace=execve,openat "$BURSAR" run --json "$REPORT" -- \
		"$WORKLOADS/talker" say 'soak name=it' sample sample 'sample gauge=bad' sample
	[[ $(cut -d ' ' -f 1 <<<"$output" | xargs) == 'ok ok ok error error' ]] || fail "$output" "$stderr"
	expect '[.soak.scenarios[].verdict] == ["incomplete"]'
	(($(grep -c '"smaps_rollup"' trace) == 2))
	run -1 grep "^$(awk '{ print $1; exit }' trace) .*\"smaps_rollup\"" trace
}

@test "a soak in which nothing ran is an error" {
	soak -- true
	expect_status 125
	expect '.verdict == "incomplete"'
	soak --only other --send clean -- "$WORKLOADS/soaked"
	expect_status 125
	soak --send clean --gauge 'objects2=echo many' -- "$WORKLOADS/soaked"
	expect_status 125
	expect_text "$stderr" "printed 'many'"
}

@test "an interrupted soak ends its worker and still reports" {
	start "$BURSAR" soak --json "$REPORT" --scenario 'slow=echo $BURSAR_WORKER >pid; sleep 100' \
		-- sleep 100
	eventually test -s pid
	kill -TERM "$STARTED"
	finish "$STARTED"
	expect_status 143
	expect '.verdict == "incomplete"' '.interrupted == 15'
	gone "$(<pid)"
}

@test "the progress bar shows on a terminal only" {
	need script
	run script -qec "$BURSAR soak --send clean -- $WORKLOADS/soaked" /dev/null
	expect_text "$output" '/1,100 clean'
	soak --send clean -- "$WORKLOADS/soaked"
	[[ $stderr != */1,100* ]]
}

# bats test_tags=unsanitized
@test "bursar passes its own soak, while it accounts for tasks, programs and fds that come and go" {
	need root
	cat >job <<-'END'
		while read -r steps; do "$ACT" $steps && echo ok; done
	END
	ACT=$ACT soak --iterations 300 --warmup 150 \
		--send 'tasks=fork 3 [ thread 2 [ ] wait ] wait' --send 'fds=open 30 fork 2 [ close ] close wait' \
		-- "$BURSAR" run --quiet --leaks=all --cpu 1h --max-fds 1000 -- bash job
	expect_status 0
	expect '[.soak.scenarios[].verdict] == ["ok", "ok"]' \
		"$(measure tasks threads) | .baseline >= 3 and .growth == 0"
}

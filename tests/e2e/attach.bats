#!/usr/bin/env bats
# `attach`: the books and budgets of a tree that is already running.
# shellcheck disable=SC2154 # bats sets stderr
load helpers

attach() {
	need root
	run --separate-stderr "$BURSAR" attach --json "$REPORT" "$@"
}

# Starts attach in the background, and waits until it follows its target.
start_attach() {
	need root
	start "$BURSAR" attach --json "$REPORT" "$@" 2>attach.log
	eventually grep -qi attached attach.log
}

# bats test_tags=vm-fds
@test "existing threads and descendants are counted, from the attach on" {
	start "$ACT" close spin 700 thread 1 [ mark ready await go spin 100 ] \
		fork 1 [ name child open 20 mark ready await go spin 100 fork 2 [ ] wait ] wait
	local target=$STARTED
	marked ready 2
	start_attach --pid "$target"
	touch go
	finish "$STARTED"
	expect_ok '.kind == "attach"' '.cpu_ns | within(ms(200); ms(290) + slack)' \
		'.procs.created == 2' '.threads.created == 0' '.fds.opened == 0' '.fds.peak | at_least(49)' \
		".processes[] | select(.ppid == $target) | .comm == \"child\""
}

is_zombie() {
	[[ $(stat_field "$1" 3) == Z ]]
}

# bats test_tags=vm
@test "a process whose main thread has ended has one fd table, and one thread fewer" {
	start "$ACT" close open 20 thread 3 [ mark ready await go ] leave
	local target=$STARTED fds
	marked ready 3
	eventually is_zombie "$target"
	fds=("/proc/$(head -n 1 ready)/fd"/*)
	start_attach --pid "$target"
	touch go
	finish "$STARTED"
	expect_ok ".fds.peak == ${#fds[@]}" '.threads.peak == 3'
}

@test "attaching amid forks and exits loses nothing" {
	fence
	start fenced "$ACT" adopt mark pid fork 2 [ relay 0 ] \
		fork 1 [ repeat 100000000 [ thread 4 [ open 1 close ] wait ] ] wait
	marked pid
	for _ in {1..20}; do
		attach --pid "$STARTED" --for 10ms
		expect_ok '.lost_events == 0'
	done
}

@test "only what was opened after the attach can leak" {
	start "$ACT" open 5 mark ready await go open 2
	marked ready
	start_attach --pid "$STARTED" --leaks
	touch go
	finish "$STARTED"
	expect_status 123
	expect '.leaks.fds | length == 2 and all(calls("step_open"))'
}

@test "--leaks says that it has not judged a process that runs on" {
	start "$ACT" hang
	attach --pid "$STARTED" --leaks --for 10ms
	expect_ok '.unmeasured | length == 1 and (.[0] | contains("still run"))'
	expect_text "$stderr" 'bursar baseline'
}

# bats test_tags=vm
@test "a budget counts from the attach, and ends the tree but not its parent" {
	start "$ACT" fork 1 [ spin 500 mark pid loop ] audit >audit.json
	marked pid
	attach --pid "$(<pid)" --cpu 300ms
	expect_over cpu '.cpu_ns | within(ms(300); ms(300) + slack)'
	finish "$STARTED"
	expect_status 0
	REPORT=audit.json expect '.cpu_ns | at_least(ms(800))'
}

# bats test_tags=vm
@test "no child slips through while a forking tree is attached to" {
	fence
	start fenced "$ACT" adopt fork 3 [ relay 1 ] mark pid wait
	marked pid
	attach --pid "$STARTED" --cpu 300ms
	expect_over cpu
	eventually no_survivors
}

# bats test_tags=vm
@test "a server under its budget runs on when --for is up" {
	start "$ACT" fork 1 [ mark child hang ] hang
	marked child
	attach --pid "$STARTED" --cpu 1s --for 300ms
	expect_ok '.wall_ns | at_least(ms(300))'
	alive "$STARTED"
	alive "$(<child)"
}

# bats test_tags=vm
@test "a server runs on, with no budget, when the attach is interrupted or killed" {
	for signal in INT KILL; do
		start "$ACT" await "go$signal" spin 600 mark "spun$signal" hang
		local server=$STARTED
		start_attach --pid "$server" --cpu 500ms
		kill "-$signal" "$STARTED"
		finish "$STARTED"
		[[ $signal == KILL ]] || expect '.budget.exceeded == null' '.interrupted != null'
		touch "go$signal"
		marked "spun$signal"
		alive "$server"
	done
}

# bats test_tags=vm
@test "--cgroup follows what is in it, what enters it and what is below it" {
	make_cgroup
	mkdir "$CGROUP/below"
	CGROUPS+=("$CGROUP/below")
	start "$ACT" hang
	local outsider=$STARTED
	start in_cgroup "$CGROUP/below" "$ACT" mark resident hang
	marked resident
	start_attach --cgroup "$CGROUP" --cpu 500ms
	local bursar=$STARTED
	start in_cgroup "$CGROUP/below" "$ACT" name newcomer loop
	finish "$bursar"
	expect_over cpu '.processes[0].comm == "newcomer"'
	gone "$(<resident)" "$STARTED"
	alive "$outsider"
}

# bats test_tags=vm
@test "--spare-root lets a job's hook budget the steps and spare the worker" {
	need root
	fence
	cat >worker <<-'END'
		"$1" attach --json report.json --pid $$ --spare-root --cpu 1s </dev/null >attach.log 2>&1 &
		until grep -qi attached attach.log; do sleep 0.2; done
		"$2" loop
		echo "step $?"
		wait $!
		echo "bursar $?"
	END
	touch attach.log
	run --separate-stderr fenced timeout "$PATIENCE" sh worker "$BURSAR" "$ACT"
	[[ $output == $'step 137\nbursar 124' ]] || fail "$output" "$(<attach.log)"
	expect '.budget.exceeded == "cpu"'
}

# The budgets below are out of reach, so that nothing is killed even if a refusal is missing.
@test "a budget on an ancestor of bursar is refused" {
	need root
	run -125 sh -c '"$1" attach --pid $$ --cpu 1000h --for 100ms; exit' sh "$BURSAR"
	expect_text "$output" --spare-root
}

# bats test_tags=vm,vm-only
@test "a budget on init or on the root cgroup is refused" {
	attach --pid 1 --spare-root --cpu 1000h --for 100ms
	expect_status 125
	expect_text "$stderr" init
	attach --pid 2 --cpu 1000h --for 100ms
	expect_status 125
	expect_text "$stderr" "kernel's own threads"
	attach --cgroup /sys/fs/cgroup --cpu 1000h --for 100ms
	expect_status 125
	expect_text "$stderr" root
}

@test "a target that is missing, gone or not given is an error" {
	"$ACT" mark pid
	attach --pid "$(<pid)"
	expect_status 125
	expect_text "$stderr" "$(<pid)"
	attach --cgroup /no-such-cgroup
	expect_status 125
	expect_text "$stderr" no-such-cgroup
	attach --for 1s
	expect_status 125
	expect_text "$stderr" --pid
}

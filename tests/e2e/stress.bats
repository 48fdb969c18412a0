#!/usr/bin/env bats
# Scale, storms and faults. `make stress` runs these at their full sizes; SEED picks other moments.
load helpers
load io
load jobs

# size SHORT FULL
size() {
	if [[ ${STRESS:-} == full ]]; then echo "$2"; else echo "$1"; fi
}

setup() {
	set_up
	RANDOM=${SEED:-1}
}

# Sleeps for up to that many milliseconds.
random_pause() {
	local ms=$((RANDOM % $1))
	sleep "$(printf '%d.%03d' $((ms / 1000)) $((ms % 1000)))"
}

# hash_entries PID: how many entries its BPF hash maps hold in all, less the bounded caches.
hash_entries() {
	local id total=0
	while read -r id; do
		if [[ $("$BPFTOOL" map show id "$id") =~ \ name\ (members|fd_notes|fd_chunks)\  ]]; then
			total=$((total + $("$BPFTOOL" --json map dump id "$id" | jq length)))
		fi
	done < <(sed -n 's/^map_id:\s*//p' /proc/"$1"/fdinfo/* | sort -u)
	echo "$total"
}

@test "short-lived tasks are all counted, and leave nothing behind in the kernel" {
	need "$BPFTOOL"
	local rounds
	rounds=$(size 500 125000)
	start_account --leaks -- "$ACT" close repeat "$rounds" \
		[ fork 2 [ open 2 close ] thread 6 [ ] wait ] mark over await go
	PATIENCE=1500 marked over
	little_is_held() {
		(($(hash_entries "$STARTED") < 500))
	}
	eventually little_is_held
	(($(awk '/^RssAnon/ { print $2 }' "/proc/$STARTED/status") < 32768))
	touch go
	finish "$STARTED"
	expect_ok ".procs.created == 2 * $rounds" ".threads.created == 6 * $rounds" '.lost_events == 0' \
		".fds.opened - 4 * $rounds | within(1; 10)" '.cpu_ns == ([.processes[].cpu_ns] | add)'
}

@test "their bytes and faults add up to those of /proc/PID/io and wait4" {
	local children
	children=$(size 1000 20000)
	account -- "$SCRIBE" measure open out children "$children"
	expect_measured ".procs.created == $children + 1" ".counters.minor_faults > $children"
}

@test "a crowd of live threads is counted exactly" {
	local threads
	threads=$(size 2000 10000)
	ulimit -Ss 256
	account -- "$ACT" crowd "$threads"
	expect_ok ".threads.created == $threads" ".threads.peak == $threads + 1" '.lost_events == 0'
}

@test "fds held across processes are counted, and each is listed when it leaks" {
	local procs each=5000
	procs=$(size 10 40)
	ulimit -Sn 6000
	start_account --quiet --leaks -- "$ACT" close fork "$procs" [ open "$each" mark ready await go ] wait mark over
	marked ready "$procs"
	# More than the ring holds comes while nobody reads it.
	kill -STOP "$STARTED"
	touch go
	marked over
	kill -CONT "$STARTED"
	finish "$STARTED"
	expect_status 123
	# jq takes seconds over so many stacks, but a report has one leak a line.
	[[ $(grep -c '"fd": .*"step_open"' "$REPORT") == $((procs * each)) ]]
	sed -i '/"fd": /d' "$REPORT"
	expect ".fds.peak - $procs * ($each + 3) | within(3; $procs + 3)" '.lost_events == 0'
}

@test "the least and the greatest capacity work, and any other is refused by name" {
	local capacity
	for capacity in 16 262144; do
		account --leaks --capacity "$capacity" -- true
		expect_ok
	done
	for capacity in 15 262145; do
		account --capacity "$capacity" -- true
		expect_status 125
		expect_text "$stderr" --capacity
	done
}

@test "past its capacity the verdict is incomplete, and a budget still leaves no survivor" {
	account --capacity 64 -- "$ACT" crowd 100
	expect '.verdict == "incomplete"' '.lost_events > 0' '.unmeasured | any(contains("--capacity"))'
	account --capacity 64 --cpu 100s -- "$ACT" crowd 100
	expect_status 125
	fence
	account --capacity 64 --blocked 500ms -- "$ACT" fork 100 [ detach hang ] hang
	expect_status 125
	no_survivors
}

@test "under stress-ng's loads, tasks and CPU time are what the kernel counts" {
	need root stress-ng
	local load ops
	chmod 777 .
	for load in fork:3000 clone:1000 dup:200 open:20000 switch:200000; do
		ops=$((${load#*:} / $(size 10 1)))
		load=${load%:*}
		make_cgroup
		# In a new PID namespace the last PID is the number of tasks, and of clones that failed late.
		account -- sh -c 'echo 0 >"$1/cgroup.procs" && shift && exec "$@"' sh "$CGROUP" \
			unshare -pf --mount-proc setpriv --reuid 65534 --regid 65534 --clear-groups sh -c \
			'stress-ng --quiet --temp-path . "--$1" 2 "--$1-ops" "$2" >&2 && exec cat /proc/sys/kernel/ns_last_pid' \
			sh "$load" "$ops"
		TRUTH=$output$'\n'$(awk '/^usage_usec/ { print $2 "000" }' "$CGROUP/cpu.stat") expect_ok \
			".procs.created + .threads.created | . == truth[0] or (\"$load\" == \"clone\" and . < truth[0])" \
			'.cpu_ns | near(truth[1]; ms(10) + truth[1] * 0.001)' '.lost_events == 0' \
			".fds.opened | at_least(if \"$load\" | IN(\"dup\", \"open\") then $ops else 0 end)"
	done
}

# The namespace's few PIDs go round all the time, between members and short-lived bystanders.
@test "budget kills amid fork storms and PID reuse leave no survivor and hit no bystander" {
	need root unshare
	make_cgroup
	cat >storms <<-'END'
		act=$1 bursar=$2 cgroup=$3
		until [ -e over ]; do
			"$act" repeat 20 [ fork 1 [ spin 1 ] audit ] >/dev/null && "$act" sleep 1 || echo "a bystander died"
			echo 1 >/proc/sys/kernel/ns_last_pid
		done &
		for budget in $4; do
			sh -c 'echo 0 >"$1/cgroup.procs" && shift && exec "$@"' sh "$cgroup" "$bursar" run --quiet "$budget" -- \
				"$act" repeat 3 [ daemon [ relay 0 ] fork 1 [ relay 0 ] ] fork 1 [ repeat 1000 [ fork 1 [ hang ] sleep 1 ] ] hang
			status=$?
			[ $status = 124 ] || echo "$budget: status $status"
			grep -q 'populated 0' "$cgroup/cgroup.events" || echo "$budget: survivors"
		done
		touch over
		wait
	END
	local budgets=() kinds=(cpu=%dms wall=%dms max-procs=%d max-fds=%d0) count
	for ((count = $(size 8 1000); count > 0; count--)); do
		# shellcheck disable=SC2059 # the kinds are formats
		budgets+=("$(printf -- "--${kinds[count % 4]}" $((10 + RANDOM % 40)))")
	done
	run -0 unshare -pf --mount-proc --kill-child sh storms "$ACT" "$BURSAR" "$CGROUP" "${budgets[*]}"
	[[ -z $output ]] || fail "$output"
}

@test "clean runs that are starved tenfold are neither killed nor blamed" {
	local cpu count
	cpu=$(taskset -cp $$)
	cpu=${cpu##*[ ,-]}
	start taskset -c "$cpu" "$ACT" loop
	for ((count = $(size 3 200); count > 0; count--)); do
		account --leaks=fds,threads,procs --cpu 150ms --blocked 150ms --stall 150ms --settle 150ms -- \
			taskset -c "$cpu" nice -n 10 "$ACT" close open 3 thread 2 [ spin 10 ] fork 1 [ spin 10 ] \
			sleep 5 wait close fork 1 [ spin 20 ]
		expect_ok '.wait_ns > 3 * .cpu_ns'
	done
}

@test "KILL to bursar at any moment leaves no member, and the report whole or absent" {
	local count
	for ((count = $(size 6 200); count > 0; count--)); do
		fence
		rm -f "$REPORT"
		start_account --quiet --leaks --cpu 150ms -- "$ACT" daemon [ hang ] open 100 fork 2 [ relay 1 ] hang
		random_pause 300
		kill -KILL "$STARTED" 2>/dev/null || true
		finish "$STARTED"
		eventually no_survivors
		[[ ! -e $REPORT ]] || expect '.verdict == "over_budget"'
	done
}

@test "STOP to bursar at any moment changes no verdict" {
	local count
	fence
	for ((count = $(size 3 100); count > 0; count--)); do
		start_account --quiet --leaks --cpu 150ms --blocked 5s -- \
			"$ACT" close fork 1 [ open 7 ] wait fork 2 [ relay 1 ] hang
		random_pause 300
		kill -STOP "$STARTED" 2>/dev/null || true
		random_pause 300
		kill -CONT "$STARTED" 2>/dev/null || true
		finish "$STARTED"
		expect_over cpu '.cpu_ns | within(ms(150); ms(150) + slack)' '.leaks.fds | length == 7'
		no_survivors
	done
}

@test "a disk that fills during the run keeps the old report, and says so" {
	need root unshare
	mkdir small
	run -125 unshare --mount sh -c 'mount -t tmpfs -o size=64k none small && echo old >small/report.json
		"$1" run --json small/report.json -- sh -c "cat /dev/zero >small/ballast; true"
		status=$?
		cat small/report.json; ls -A small; exit $status' sh "$BURSAR"
	expect_text "$output" 'No space left' $'old\nballast\nreport.json'
}

@test "a reader of stderr that has gone costs neither the report nor the status" {
	need root
	{
		"$BURSAR" run --json "$REPORT" --cpu 100ms -- "$ACT" await gone loop 2>&1 || echo $? >status
	} | { exec <&-; touch gone; }
	[[ $(<status) == 124 ]]
	expect '.verdict == "over_budget"'
}

@test "an executable that is replaced while it runs keeps its own stacks" {
	cp "$ACT" program
	start_account --leaks -- ./program mark ready await go open 1
	marked ready
	cp "$WORKLOADS/leaky" other
	mv other program
	touch go
	finish "$STARTED"
	expect '.leaks.fds | length == 1 and all(calls("step_open"))'
}

@test "bursar passes its own --leaks" {
	account --leaks=fds,threads,procs,maps --leaks-in bursar -- \
		"$BURSAR" run --quiet --json inner.json --html inner.html --leaks --ignore leaky --cpu 10s -- \
		"$WORKLOADS/leaky" spawn
	expect_ok
	REPORT=inner.json expect '.leaks.excused == 60'
}

@test "healthy jobs of every shape pass their budgets when they are starved tenfold" {
	start_hogs 9
	start_server taskset -c "$CPU"
	# shellcheck disable=SC2034 # run_job reads it
	PIN=(taskset -c "$CPU")
	TOGETHER=$(size 14 7) QUERY_MS=200 run_jobs passes "$(size 14 200)" --stall 1s --cpu 5s
}

@test "hangs of every shape are stopped within twice the limit" {
	start_server
	TOGETHER=$(size 12 4) run_jobs hangs "$(size 12 200)" --stall 1s
	echo "# stopped after $(sort -n stopped-after | sed -n '1p; $p' | xargs printf '%s ns ')" >&3
}

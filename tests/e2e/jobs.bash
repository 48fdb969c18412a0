# Jobs of many shapes, healthy and hung, for a --stall of 1 s. Each is a bash script, and runs in a
# folder of its own beside the server's `port`.
# shellcheck disable=SC2016,SC2034,SC2154 # the jobs expand their own variables; helpers.bash shares the others

WAITER=$WORKLOADS/waiter
CPU=$(($(nproc) - 1))
TEN='for i in 1 2 3 4 5 6 7 8 9 10; do sleep 0.2;'

HEALTHY=(
	"$TEN"' echo test $i ok; done'
	"$TEN"' printf .; done'
	"$TEN"' echo $i >>log; done'
	"$TEN"' /bin/echo $i; done | tail -n 1'
	"$TEN"' echo $i | tee -a log >/dev/null; done'
	"$TEN"' ls /nonexistent >/dev/null; done; true'
	'/usr/bin/python3 -c "import os, time; [(time.sleep(.2), os.write(1, bytes(1))) for i in range(10)]" | wc -c'
	'"$ACT" repeat 10 [ sleep 200 spin 15 ]'
	"$TEN"' "$ACT" spin 60; done'
	'"$WAITER" download ../port 2000 10 100'
	'"$WAITER" download ../port 2000 10 500'
	'"$WAITER" sip ../port 2000 100'
	'"$WAITER" ask ../port tcp "$QUERY_MS"'
	'"$WAITER" poll-ask ../port unix "$QUERY_MS"'
)

HUNG=(
	'"$ACT" thread 2 [ deadlock ] wait'
	'"$ACT" fork 1 [ hang ] | cat'
	'sleep 99 & kill -STOP $!; wait'
	'flock lock flock lock true'
	'until /usr/bin/python3 -c "raise SystemExit(1)"; do sleep 0.2; done'
	'until ls /nonexistent >/dev/null 2>&1; do sleep 0.1; done'
	'until [ "$(ls / | wc -l)" = none ]; do sleep 0.1; done'
	'/usr/bin/python3 -c "import time; [time.sleep(.001) for i in range(99999)]"'
	'/usr/bin/python3 -c "import time; [(open(\"../port\").read(), time.sleep(.05)) for i in range(2000)]"'
	'/usr/bin/python3 -c "import subprocess, time; [(subprocess.run(\"cat\", input=bytes(99), stdout=-1), time.sleep(.3)) for i in range(300)]"'
	'node -e "setInterval(() => {}, 1)"'
	'"$WAITER" tick 5'
	'"$WAITER" ask ../port tcp -1'
)

# start_server [WRAPPER...]
start_server() {
	start "$@" "$WAITER" serve port
	marked port
}

# start_hogs N: on $CPU.
start_hogs() {
	local hog
	for ((hog = 0; hog < $1; hog++)); do
		start taskset -c "$CPU" "$BASH" -c 'while kill -0 $PPID; do for ((i = 0; i < 9999; i++)); do :; done; done'
	done
}

# run_job SCRIPT OPTION...: sets status and $REPORT. $PIN may hold a wrapper for the job.
run_job() {
	cd "$(mktemp -d job.XXXXXX)" || return
	REPORT=$PWD/report.json status=0
	ACT=$ACT WAITER=$WAITER QUERY_MS=${QUERY_MS:-1200} "$BURSAR" run --json "$REPORT" --wall 100s \
		"${@:2}" -- "${PIN[@]}" bash -c "$1" >output 2>&1 </dev/null || status=$?
	output=$1$'\n'$(<output)
}

# passes N OPTION...
passes() {
	run_job "${HEALTHY[$1 % ${#HEALTHY[@]}]}" "${@:2}"
	expect_ok '.wall_ns | at_least(ms(1200))'
}

# hangs N OPTION...: stopped within twice the limit, not counting its wait for a CPU or its work.
hangs() {
	run_job "${HUNG[$1 % ${#HUNG[@]}]}" "${@:2}"
	expect_over stall '.wall_split.blocked_ns | within(ms(1000); ms(2000))' &&
		field .budget.at_ns >>../stopped-after
}

# run_jobs passes|hangs COUNT OPTION...: $TOGETHER at a time.
run_jobs() {
	local index pid pids=() failed=0
	need root node /usr/bin/python3
	for ((index = 0; index < $2; index++)); do
		("$1" "$index" "${@:3}") 3>&- &
		pids+=($!)
		((${#pids[@]} == ${TOGETHER:-14} || index == $2 - 1)) || continue
		for pid in "${pids[@]}"; do
			wait "$pid" || failed=$((failed + 1))
		done
		pids=()
	done
	((failed == 0)) || fail "$failed of $2 jobs ended otherwise"
}

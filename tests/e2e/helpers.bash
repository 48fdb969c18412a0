# Shared by the end-to-end tests. Each test starts in an empty folder of its own, and what it made
# through start, own and make_cgroup is removed afterwards. A file with its own setup or teardown
# calls set_up or clean_up from it.
#
# Put `# bats test_tags=vm` above a test (or file_tags, above all) to run it on each guest kernel
# too, or `vm-fds` to run it there with each source of fd events. With `vm,vm-only` it runs only there.
# `vm-skips` runs it where the kernel skips events now and then.

# shellcheck disable=SC2034 # the tests read these variables
bats_require_minimum_version 1.8.0

ROOT=${BASH_SOURCE[0]%/tests/*}
BUILD=${BUILD:-$ROOT/build}
BURSAR=${BURSAR:-$BUILD/bursar}
WORKLOADS=${WORKLOADS:-$BUILD/workloads}
BPFTOOL=${BPFTOOL:-bpftool}
PATIENCE=${PATIENCE:-30} # seconds to wait for something that should happen at once
ACT=$WORKLOADS/act
# Milliseconds of CPU that starting and ending a few processes may cost. Guests are emulated.
SLACK=${IN_GUEST:+600}
SLACK=${SLACK:-100}
BATS_TEST_TIMEOUT=${BATS_TEST_TIMEOUT:-180}

# What started the suite must not change what bursar does.
unset SUDO_UID SUDO_GID SUDO_USER BURSAR_SCALE BURSAR_SOCKET GITHUB_ACTIONS GITHUB_STEP_SUMMARY
export BURSAR_AGENT=/nonexistent/agent.sock

set_up() {
	cd "$BATS_TEST_TMPDIR" || return
	REPORT=$BATS_TEST_TMPDIR/report.json
}

clean_up() {
	local pid index
	for pid in "${!OWNED[@]}"; do
		if [[ $(stat_field "$pid" 22) == "${OWNED[pid]}" ]]; then
			kill -KILL -- "-$pid" 2>/dev/null || kill -KILL "$pid" 2>/dev/null || true
			wait "$pid" 2>/dev/null || true
		fi
	done
	for ((index = ${#CGROUPS[@]} - 1; index >= 0; index--)); do
		eventually remove_cgroup "${CGROUPS[index]}"
	done
}

OWNED=()
CGROUPS=()

setup() {
	set_up
}

teardown() {
	clean_up
}

fail() {
	printf '%s\n' "$@" >&2
	return 1
}

## What a test needs

# cannot REASON: skips the test, or fails it in CI, where everything must run.
cannot() {
	[[ ${CI:-} == true ]] || skip "$1"
	fail "cannot run: $1"
}

# need WHAT...: each is "root" or a program.
need() {
	local what
	for what; do
		if [[ $what == root ]]; then
			((EUID == 0)) || cannot "needs root"
		else
			command -v "$what" >/dev/null || cannot "needs $what"
		fi
	done
}

# Whether this kernel may skip fd events: see docs/limits.md. bursar's own word is not asked for.
may_skip_events() {
	local mode
	mode=$({ dmesg || true; cat /proc/cmdline; } 2>/dev/null |
		sed -nE 's/.*(Dynamic Preempt: |\bpreempt=)([a-z]+).*/\2/p' | tail -n 1)
	[[ $(uname -v) == *PREEMPT* && $mode != @(none|voluntary) ]] || return
	[[ ${BURSAR_FD_SOURCE:-} != syscall || $(uname -r) != [0-6].* ]]
}

## Running bursar and judging its report

# account OPTION... -- COMMAND...: `bursar run`; sets status, output and stderr, and fills $REPORT.
account() {
	need root
	run --separate-stderr fenced "$BURSAR" run --json "$REPORT" "$@" 3>&-
}

expect_status() {
	((status == $1)) || fail "expected status $1, got $status" "${output:-}" "${stderr:-}"
}

# expect_text TEXT PART...: every part occurs in the text.
expect_text() {
	local part
	for part in "${@:2}"; do
		[[ $1 == *"$part"* ]] || fail "expected '$part' in:" "$1" || return
	done
}

# expect CONDITION...: each jq condition is true of $REPORT. jq is slow to start, so give it many.
# Beside jq's own words there are those defined below, which reject null. `truth` is the list of
# JSON values, one a line, in $TRUTH.
expect() {
	local condition checks='' false_ones index truth=${TRUTH:-}
	[[ -s $REPORT ]] || fail "no report in $REPORT" "${stderr:-}" || return
	for condition; do
		checks+="${checks:+,} (try ([$condition] | length > 0 and all(. == true)) catch false)"
	done
	false_ones=$(jq "
		def ms(n): n * 1000000;
		def within(low; high): type == \"number\" and . >= low and . <= high;
		def near(value; error): within(value - error; value + error);
		def at_least(low): within(low; infinite);
		def below(high): within(0; high - 1);
		def calls(name): any(.stack[]; .function == name);
		def slack: ms($SLACK);
		def truth: [${truth//$'\n'/,}];
		[$checks] | to_entries[] | select(.value | not) | .key + 1" "$REPORT") || return
	[[ $false_ones ]] || return 0
	jq -c 'del(.timeline) | to_entries[] | {(.key): .value}' "$REPORT" | cut -c -3000 >&2
	[[ -z $truth ]] || echo "truth: ${truth:0:6000}" >&2
	for index in $false_ones; do
		echo "not true: ${!index}" >&2
	done
	return 1
}

# expect_over BUDGET CONDITION...: bursar ended with that budget exceeded.
expect_over() {
	expect_status 124
	expect '.verdict == "over_budget"' ".budget.exceeded == \"$1\"" "${@:2}"
}

# expect_ok CONDITION...: bursar passed the command.
expect_ok() {
	expect_status 0
	expect '.verdict == "ok"' '.budget.exceeded == null' "$@"
}

# field FILTER: prints a value from $REPORT.
field() {
	jq -er "$1" "$REPORT"
}

## Processes

# eventually COMMAND...: repeats the command until it succeeds.
eventually() {
	local deadline=$((SECONDS + PATIENCE))
	until "$@"; do
		((SECONDS < deadline)) || fail "still false after $PATIENCE s: $*" || return
		sleep 0.05
	done
}

# stat_field PID N: field N (3 or more) of /proc/PID/stat; nothing if the process has gone.
stat_field() {
	local line fields
	{ read -r line <"/proc/$1/stat"; } 2>/dev/null || return 0
	read -ra fields <<<"${line##*) }"
	echo "${fields[$2 - 3]}"
}

alive() {
	[[ $(stat_field "$1" 3) == [RSDTtI] ]]
}

gone() {
	local pid
	for pid; do
		! alive "$pid" || return
	done
}

# own PID...: has teardown kill these processes, which the test caused to exist. The start time
# keeps it from killing another that got the same number.
own() {
	local pid started
	for pid; do
		started=$(stat_field "$pid" 22)
		[[ -z $started ]] || OWNED[pid]=$started
	done
}

# start COMMAND...: runs it in the background as a job of its own, and sets STARTED to its PID.
start() {
	set -m
	"$@" </dev/null 3>&- &
	STARTED=$!
	set +m
	own "$STARTED"
}

# start_account OPTION... -- COMMAND...: account, in the background. finish gets its status.
start_account() {
	need root
	start fenced "$BURSAR" run --json "$REPORT" "$@"
}

# marked FILE [N]: waits until the file has N lines (1), as from act's step `mark`.
marked() {
	eventually has_lines "$1" "${2:-1}"
}

has_lines() {
	local lines=()
	[[ -e $1 ]] && mapfile lines <"$1" && ((${#lines[@]} >= $2))
}

# finish PID: waits for a started process, and sets status.
finish() {
	eventually gone "$1"
	status=0
	wait "$1" || status=$?
}

## Cgroups

# make_cgroup [CONTROLLER]: makes a cgroup and sets CGROUP to its folder. It is in the v2 tree,
# unless the controller is mounted as v1.
make_cgroup() {
	local top=/sys/fs/cgroup
	need root
	if [[ ${1:-} && -e $top/$1/tasks ]]; then
		top+=/$1
	elif [[ -e $top/unified/cgroup.procs ]]; then
		top+=/unified
	fi
	[[ -w $top/cgroup.procs ]] || cannot "needs a writable cgroup tree"
	CGROUP=$top/bursar-test-$$-${#CGROUPS[@]}
	mkdir "$CGROUP"
	CGROUPS+=("$CGROUP")
}

# in_cgroup FOLDER COMMAND...: replaces the calling shell, so use it under start or run.
in_cgroup() {
	echo 0 >"$1/cgroup.procs" && exec "${@:2}"
}

# fence: from here on `fenced` and `account` run inside a cgroup, which knows every survivor
# however it has hidden, and which teardown empties.
fence() {
	make_cgroup ""
	FENCE=$CGROUP
}

# fenced COMMAND...: replaces the calling shell, like in_cgroup.
fenced() {
	[[ -z ${FENCE:-} ]] || in_cgroup "$FENCE" "$@" || return
	exec "$@"
}

fence_is_empty() {
	[[ $(<"$FENCE/cgroup.events") == *"populated 0"* ]]
}

# bursar's own bursar-detach may still be exiting. cgroup.procs omits any process that is.
no_survivors() {
	local file name
	! fence_is_empty || return 0
	while read -r file; do
		{ read -r name <"${file%/*}/comm"; } 2>/dev/null || continue
		[[ $name == bursar-detach ]] || gone "${file//[^0-9]/}" || return
	done < <(grep -ls "^0::.*/${FENCE##*/}\(/\|$\)" /proc/[0-9]*/cgroup)
	PATIENCE=10 eventually fence_is_empty
}

remove_cgroup() {
	[[ -d $1 ]] || return 0
	[[ ! -e $1/cgroup.kill ]] || echo 1 >"$1/cgroup.kill"
	rmdir "$1" 2>/dev/null
}

#!/usr/bin/env bats
# `run` as a wrapper: what the command inherits, what passes through, and what is refused.
load helpers

# refused PART... -- ARGUMENT...: `bursar run` with the arguments ends with 125 and a message that
# has each part, and does not start the command. $WRAPPER goes in front of it.
refused() {
	local parts=()
	while [[ $1 != -- ]]; do
		parts+=("$1")
		shift
	done
	run "${WRAPPER[@]}" "$BURSAR" run "${@:2}" -- touch started
	expect_status 125
	expect_text "$output" "${parts[@]}"
	[[ ! -e started ]]
}

# bats test_tags=vm
@test "stdin, stdout, stderr and the status pass through" {
	account --quiet -- sh -c 'cat; echo complaint >&2; exit 42' <<<'some input'
	expect_status 42
	[[ $output == 'some input' && $stderr == complaint ]]
	expect '.verdict == "failed"' '.command_exit == 42' '.exit_status == 42'
}

@test "death by signal N is status 128+N" {
	account -- sh -c 'kill -USR1 $$'
	expect_status 138
	expect '.command_exit == 138'
}

@test "a command that is missing is 127, and one that cannot be run is 126" {
	need root
	run -127 "$BURSAR" run -- ./missing
	expect_text "$output" missing
	touch plain
	run -126 "$BURSAR" run -- ./plain
	expect_text "$output" plain
}

@test "the command's failure outranks a leak, and a budget outranks both" {
	account --leaks -- "$ACT" open 1 exit 5
	expect_status 5
	expect '.leaks.fds | length == 1'
	account --leaks --cpu 100ms --grace 60s -- "$ACT" open 1 catch 15 loop
	expect_over cpu '.command_exit == 15'
}

@test "TERM, INT and HUP to bursar reach the command, and the report is still written" {
	for signal in 15 2 1; do
		rm -f ready "$REPORT"
		start_account --cpu 100s -- "$ACT" catch "$signal" mark ready hang
		marked ready
		kill "-$signal" "$STARTED"
		finish "$STARTED"
		expect_status "$signal"
		expect ".command_exit == $signal" '.interrupted != null'
	done
}

@test "in a terminal the command reads the keyboard and gets Ctrl-C" {
	need root script
	cat >job <<-'END'
		test -t 0 -a -t 1 && read -r line && echo "$line" >typed && exec "$1" catch 2 mark ready hang
	END
	type_keys() {
		echo hello
		marked ready && printf '\003' && eventually test -s "$REPORT"
	}
	SHELL=/bin/sh run env --default-signal script -qec \
		"exec ${BURSAR@Q} run --cpu 100s --json ${REPORT@Q} -- sh job ${ACT@Q}" /dev/null < <(type_keys)
	expect_status 2
	[[ $(<typed) == hello ]]
	expect '.command_exit == 2'
}

@test "the command inherits the same fds, environment, signals, limits and capabilities" {
	need root
	cat >describe <<-'END'
		ls /proc/self/fd
		env | grep -vE '^(BURSAR_[A-Z_]*|_)=' | sort
		grep -E '^(Sig(Blk|Ign)|Cap|[UG]id|Groups|Umask|NoNewPrivs|Cpus_allowed:)' /proc/self/status
		cat /proc/self/limits /proc/self/cgroup /proc/self/oom_score_adj
		nice
		pwd
	END
	ulimit -Sn 500
	for signals in --default-signal '--ignore-signal=HUP,PIPE --block-signal=USR2'; do
		# shellcheck disable=SC2086 # one or two options
		env $signals bash describe 7</dev/null >alone
		# shellcheck disable=SC2086
		env $signals "$BURSAR" run --quiet --json report.json --leaks=threads --cpu 100s -- \
			bash describe 7</dev/null >accounted
		diff alone accounted
	done
}

@test "a closed stdin, stdout or stderr stays closed, and harms no report" {
	need root
	"$BURSAR" run --json "$REPORT" -- \
		sh -c 'for fd in 0 1 2; do test ! -e /proc/$$/fd/$fd || exit 1; done' <&- >&- 2>&-
	expect '.verdict == "ok"'
}

@test "--user gives the command that user's identity and no capability" {
	local entry
	IFS=: read -ra entry < <(getent passwd nobody)
	account --user nobody -- sh -c \
		'echo "$(id -u) $(id -G) $HOME $USER $LOGNAME"; grep -E "^Cap(Prm|Eff|Amb)" /proc/self/status'
	expect_ok
	[[ ${lines[0]} == "${entry[2]} $(id -G nobody) ${entry[5]} nobody nobody" ]]
	[[ $(grep -cE ':\s0+$' <<<"$output") == 3 ]]
}

@test "under sudo the command and the report belong to the invoking user" {
	need root
	local uid
	uid=$(id -u nobody)
	chown nobody .
	SUDO_USER=nobody SUDO_UID=$uid SUDO_GID=$(id -g nobody) REPORT=report.json account -- id -u
	expect_ok
	[[ $output == "$uid" && $(stat -c %U report.json) == nobody ]]
}

@test "a symlink that the command plants does not redirect the report" {
	echo precious >other
	account -- ln -sf other "$REPORT"
	expect_ok
	[[ $(<other) == precious && ! -L $REPORT ]]
}

@test "an old report stays whole until the new one is" {
	echo old >"$REPORT"
	account -- cat "$REPORT"
	[[ $output == old ]]
	expect_ok
}

@test "a report can go to a pipe" {
	need root
	"$BURSAR" run --json /dev/stdout -- true | cat >"$REPORT"
	expect '.verdict == "ok"'
}

@test "a name with control characters and bad UTF-8 stays text" {
	account -- "$ACT" name $'a\e[2J\xff"\nb' spin 20
	expect_ok '.processes[0].comm | startswith("a") and endswith("b")'
	[[ $stderr != *$'\e[2J'* ]]
}

@test "bad options are refused before the command starts" {
	refused --cpu 10parsecs -- --cpu 10parsecs
	refused --max-rss -- --max-rss lots
	refused --scale -- --cpu 1s --scale 0.5
	refused --cpuu -- --cpuu 1s
	refused --max-fds -- --track cpu --max-fds 10
	run -125 "$BURSAR" run --cpu 1s
	expect_text "$output" command
}

@test "a report path, user or cgroup that does not exist is refused before the command starts" {
	need root
	refused missing/report.json -- --json missing/report.json
	refused no-such-user -- --user no-such-user
	refused no-such-cgroup -- --also-cgroup /no-such-cgroup
}

# bats test_tags=vm
@test "without privileges, run names what it needs" {
	((EUID != 0)) || WRAPPER=(setpriv --bounding-set=-all --inh-caps=-all)
	refused CAP_BPF --
}

# bats test_tags=vm-fds
@test "CAP_BPF, CAP_PERFMON and CAP_KILL are enough" {
	need root
	run setpriv --bounding-set=-all,+bpf,+perfmon,+kill --inh-caps=-all \
		"$BURSAR" run --json "$REPORT" --cpu 300ms -- "$ACT" open 10 fork 1 [ loop ] hang
	expect_over cpu '.fds.opened | at_least(10)'
}

@test "without BTF, run says so" {
	need root
	WRAPPER=(unshare --mount sh -c
		'for folder in /sys/kernel/btf /boot /lib/modules /usr/lib/debug; do
			test ! -d $folder || mount -t tmpfs none $folder || exit
		done; exec "$@"' sh)
	refused BTF --
}

# bats test_tags=vm-fds
@test "doctor names the source of fd events that run then uses" {
	account -- true
	expect_ok ".host.fd_source | IN(\"fentry\", \"syscall\") and startswith(\"${BURSAR_FD_SOURCE:-}\")"
	run -0 "$BURSAR" doctor
	expect_text "$output" "$(field .host.fd_source)"
}

@test "--help lists the budgets and has examples" {
	run -0 "$BURSAR" run --help
	expect_text "$output" --cpu --blocked --max-rss --leaks 'bursar run --'
}

@test "too low a limit on fds is named as the cause" {
	need root
	run prlimit --nofile=24 "$BURSAR" run -- true
	expect_status 125
	expect_text "$output" 'ulimit -n'
	for limit in {56..68..2}; do
		run prlimit --nofile="$limit" "$BURSAR" run --leaks -- true
		((status == 0)) || expect_status 125
	done
}

@test "a signal is still passed on after more releases than the guardian has fds" {
	need root
	start prlimit --nofile=24: "$BURSAR" run --json "$REPORT" --release sleep -- sh -c '
		for round in 1 2 3 4; do for i in 1 2 3 4 5 6 7 8; do sleep 0.1 & done; wait; done
		exec "$0" mark ready hang' "$ACT"
	marked ready
	own "$(<ready)"
	kill -TERM "$STARTED"
	PATIENCE=5 finish "$STARTED"
	expect_status 143
	expect '.released | length > 0'
}

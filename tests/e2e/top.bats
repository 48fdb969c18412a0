#!/usr/bin/env bats
# `bursar top`. Each test's processes are in a cgroup of its own, and a filter hides all others.
# shellcheck disable=SC2016,SC2034,SC2154 # jq's variables, and those of bats and the helpers
load helpers

setup() {
	set_up
	fence
	OURS=${FENCE##*/}
	local allowed
	allowed=$(taskset -cp $$)
	PINNED=(taskset -c "${allowed##*[ ,-]}")
}

teardown() {
	[[ ! -S tmux.socket ]] || terminal kill-server || true
	clean_up
}

# start_top OPTION...: JSON lines go to a file from now on. Sets TOP.
start_top() {
	start "$BURSAR" top --format json --interval 100ms --filter "$OURS" "$@" >samples
	TOP=$STARTED
	marked samples
}

more_samples() {
	marked samples $(($(wc -l <samples) + $1))
}

# Makes $REPORT the list of all samples.
stop_top() {
	more_samples 3
	kill -TERM "$TOP"
	finish "$TOP"
	expect_status 0
	jq -s '{samples: ., rows: [.[].rows[]], last: .[-1]}' samples >"$REPORT"
}

# one_sample OPTION...
one_sample() {
	"$BURSAR" top --format json --interval 50ms --count 1 --filter "$OURS" "$@" >"$REPORT"
}

terminal() {
	tmux -u -S tmux.socket -f /dev/null "$@"
}

# open_screen OPTION...: what follows bursar in the pane records how it left the terminal.
open_screen() {
	need tmux
	LC_ALL=${LOCALE:-C.UTF-8} terminal new-session -d -x 120 -y 24 bash -c \
		'echo before; stty -g >was; (echo $BASHPID >pid; exec "$@"); echo $? >status; stty -g >is
		exec sleep 600' - "$BURSAR" top --interval 100ms --filter "$OURS" "$@" 3>&-
	marked pid
	own "$(<pid)"
	shows 'CPU%'
}

screen_has() {
	terminal capture-pane -p >screen
	grep -qzP -- "$1" screen
}

# shows PATTERN: a Perl pattern, over the whole screen.
shows() {
	eventually screen_has "$1" || fail "$(<screen)"
}

expect_clean_exit() {
	marked is
	shows '\Abefore\n\n'
	[[ $(<status) == 0 && $(<was) == "$(<is)" ]]
	[[ $(terminal display -p '#{cursor_flag}#{alternate_on}') == 10 ]]
}

# bats test_tags=vm
@test "top's CPU and wait add up to the scheduler's figures, for brief processes too" {
	start_top
	start fenced "${PINNED[@]}" "$ACT" name hog loop
	TRUTH=$(fenced "${PINNED[@]}" "$ACT" fork 1 [ name job repeat 20 [ spin 10 sleep 1 ] ] audit)
	kill -KILL "$STARTED"
	TRUTH+=$'\n'$(fenced "$ACT" name mayfly repeat 40 [ fork 1 [ spin 1 ] audit ] name act)
	stop_top
	expect 'def job(key): [.rows[] | select(.pid == truth[0].pid)[key]] | add;
		(job("cpu_ns") | near(truth[0].cpu_ns; ms(2) + slack / 20)) and job("ended") == 1 and
		(job("wait_ns") | near(truth[0].wait_ns; truth[0].wait_ns * 0.02 + slack / 20))' \
		'[.rows[] | select(.name == "mayfly") | .ended] | add == 40' \
		'([truth[1:][].cpu_ns] | add) as $spent | [.rows[] | select(.name == "mayfly") | .cpu_ns] |
			add | within($spent * 0.9; $spent + slack)'
}

@test "top counts the fds and threads that were there before it, and their growth" {
	start fenced "$ACT" name grower close open 30 thread 4 [ hang ] mark ready await go \
		open 50 thread 6 [ hang ] mark grown hang >/dev/null 2>&1
	local grower=$STARTED
	marked ready
	start_top
	touch go
	marked grown
	more_samples 10
	stop_top
	local fds=("/proc/$grower/fd"/*)
	expect "[.rows[] | .pid == $grower] | all" '.rows[0] | .fds == 33 and .threads == 5' \
		".rows[-1] | .fds == ${#fds[@]} and .fds == 83 and .threads == 11" \
		'.rows[-1] | .fds_per_s == 0 and .threads_per_s == 0 and .rss_bytes > 0' \
		'.samples | (map(.rows[0].fds) | index(83)) as $at | $at > 9 or
			(([.[:$at + 1][].interval_ns] | add / 1e9) as $seconds |
			.[$at].rows[0].fds_per_s | near(50 / $seconds; 0.01))'
}

@test "top sums by tree and by cgroup, and follows a process that moves" {
	start fenced "$ACT" name parent close fork 2 [ name child open 5 mark ready hang ] hang \
		>/dev/null 2>&1
	local parent=$STARTED
	marked ready 2
	one_sample --by tree
	expect '.rows[-3:] | map([.name, .procs, .fds]) ==
		[["parent", 3, 19], ["child", 1, 8], ["child", 1, 8]]' \
		'.rows[-1].depth == .rows[-3].depth + 1'

	OURS=${OURS%-*}-
	make_cgroup ""
	start_top --by cgroup --sort procs
	echo "$parent" >"$CGROUP/cgroup.procs"
	stop_top
	expect '.samples[0].rows | map([.procs, .fds]) == [[3, 19]]' \
		".last.rows | map([.procs, .fds, (.name | split(\"/\")[-1])]) ==
			[[2, 16, \"${FENCE##*/}\"], [1, 3, \"${CGROUP##*/}\"]]"
}

@test "an open row names who starves it, and nothing is signalled" {
	start fenced "${PINNED[@]}" "$ACT" name hog mark hog loop
	local hog=$STARTED
	start fenced "${PINNED[@]}" "$ACT" name victim mark victim loop
	local victim=$STARTED
	marked hog
	marked victim
	start_top --open "$victim" --track cpu
	more_samples 3
	stop_top
	# The two have equal weights, so the hog ran for as long as the victim did.
	expect ".last.open | .cpu_ns as \$ran | .starvation.culprits[] | select(.pid == $hog) |
		.comm == \"hog\" and (.cgroup | endswith(\"$OURS\")) and (.ns | near(\$ran; \$ran / 5 + ms(20)))" \
		'.last.open | .members == 1 and .cpu_ns > 0' '.last.rows[] | .fds == null'
	alive "$hog"
	alive "$victim"
}

@test "in an open cgroup or tree, the members' wait for each other is their own" {
	start fenced "${PINNED[@]}" "$ACT" name family fork 2 [ mark ready loop ] wait
	marked ready 2
	one_sample
	local row
	for row in "$STARTED" "$(field '.rows[0].cgroup')"; do
		"$BURSAR" top --format json --interval 300ms --count 1 --filter "$OURS" --by tree \
			--open "$row" >"$REPORT"
		expect '.open | .members == 3 and .starvation.self_ns > 0' \
			'all(.open.starvation.culprits[]; .comm != "family")'
	done
}

@test "top's screen sorts, regroups, filters, explains, resizes and quits cleanly" {
	start fenced "${PINNED[@]}" "$ACT" name hog loop
	start fenced "${PINNED[@]}" "$ACT" name victim loop
	start fenced "$ACT" name holder open 700 hang
	open_screen
	shows 'NAME\n.*(hog|victim).*\n.*(hog|victim).*\n.* 70\d .*holder'
	terminal send-keys '>' '>'
	shows '(?s)NAME\n[^\n]*holder.*sort: fds'
	terminal send-keys Tab Tab
	shows "NAME\\n.* 3 .*/$OURS\\n\\n"
	terminal send-keys Tab Escape
	shows 'filter   Enter'
	terminal send-keys / "${STARTED}x" BSpace Enter
	shows "\\n *$STARTED .*holder"
	terminal send-keys Escape
	shows 'filter   Enter'
	terminal send-keys / victim Enter Enter
	shows "(?s)Who starves victim .* hog in \\S*/$OURS"

	terminal resize-window -x 40 -y 10
	shows '\A.*\n +PID +CPU% +WAIT% +FDS +NAME\n.*victim.*\n(.*\n){6}q quit.*\n\z'
	terminal resize-window -x 2 -y 1
	terminal send-keys Down NPage End
	terminal resize-window -x 130 -y 30
	shows 'ENDED +NAME\n(.*\n){27}q quit'
	terminal send-keys q
	expect_clean_exit
}

@test "top gives the terminal back on Ctrl-C and TERM, and ends when the terminal does" {
	open_screen --track cpu
	kill -TERM "$(<pid)"
	expect_clean_exit
	terminal kill-server
	rm pid is tmux.socket

	open_screen --track cpu
	terminal send-keys C-c
	expect_clean_exit
	terminal kill-server
	rm pid is tmux.socket

	open_screen --track cpu
	terminal kill-server
	eventually gone "$(<pid)"
}

@test "hostile names stay text on the screen, in text and in JSON" {
	start fenced "$ACT" name $'\e[2J\n%s"\xff' mark ready hang
	start fenced "$ACT" name '日本語' mark ready hang
	marked ready 2
	local shown='\x1b[2J\x0a%s"\xff'
	run "$BURSAR" top --count 1 --interval 10ms --filter "$OURS" --track cpu
	expect_text "$output" "$shown" 日本語
	[[ ${#lines[@]} == 4 ]]
	one_sample --sort name --track cpu
	[[ $(field '.rows[0].name') == "$shown" ]]
	open_screen --track cpu --sort name
	shows "\\Q$shown\\E.*\\n.*日本語"
}

@test "top says when the machine does not fit in its books" {
	start fenced "$ACT" fork 80 [ hang ] mark ready hang
	marked ready
	run "$BURSAR" top --count 1 --interval 10ms --filter "$OURS" --track cpu --capacity 64
	expect_text "${lines[0]}" LOST
}

@test "top refuses bad options by their cause" {
	local words cause
	while IFS=: read -r words cause; do
		read -ra words <<<"$words"
		run "$BURSAR" top "${words[@]}"
		expect_status 125
		expect_text "$output" "$cause"
	done <<-'EOF'
		--by user:process|tree|cgroup
		--sort size:no column 'size'
		--interval 1ms:at least 10ms
		--count 0:at least 1
		--rows many:--rows
		--track cpu --sort fds:no fds
		--track cpu --open 2000000000:no process 2000000000
		--track cpu --open /no/such:no process is in the cgroup
		now:only options
	EOF
}

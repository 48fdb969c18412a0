#!/usr/bin/env bats
# Telling processes apart: scripts, arguments, totals by command and who held the memory.
# shellcheck disable=SC2016,SC2154 # jq and the shells under test expand their own; bats sets stderr
load helpers

TOKEN=hunter2-not-for-reports

# bats test_tags=vm
@test "a brief process has its script, also behind a long option, and a fork inherits it" {
	echo 'echo $$ >pid; (:); :' >brief.sh
	ln -s "$ACT" java
	account -- sh -c 'sh brief.sh "$0"; ./java -cp "$(seq -s : 3000)" com.example.Main "$0"; :' "$TOKEN"
	expect ".processes[] | select(.pid == $(<pid)) | .script == \"brief.sh\"" \
		".processes[] | select(.ppid == $(<pid)) | .script == \"brief.sh\"" \
		'.processes[] | select(.comm == "java") | .script == "com.example.Main"' \
		'.processes[] | select(.comm == "seq") | .script == null'
}

@test "no other argument is in any output, unless --args full asks for it" {
	echo 'exec 7</dev/null; sleep 60 & sleep 0.01; wait' >job.sh
	local outputs=(--html page --markdown md --junit xml --trace trace --wall 500ms)
	account "${outputs[@]}" -- sh job.sh "$TOKEN"
	expect '.name == "sh job.sh ..."' '.hang.threads[] | select(.comm == "sh") | .script == "job.sh"'
	expect_text "$stderr" 'sh job.sh (pid'
	echo "$stderr" >summary
	run -1 grep -l "$TOKEN" "$REPORT" page md xml trace summary
	account --args full "${outputs[@]}" -- sh job.sh "$TOKEN" 'two words'
	expect ".name == \"sh job.sh $TOKEN 'two words'\"" '.name as $name | any(.processes[]; .args == $name)' \
		'any(.processes[]; .args == "sleep 60")'
}

@test "leaks and leftovers name their scripts" {
	need python3
	printf '%s\n' 'import os' 'os.open("/etc/passwd", 0)' >leaky.py
	echo 'echo >ready; sleep 60' >daemon.sh
	account --leaks --leftovers kill --settle 0 -- sh -c \
		'/usr/bin/python3 -m leaky; sh daemon.sh & until [ -e ready ]; do :; done'
	expect '.leaks.fds | map(.script) == ["-m leaky"]' 'any(.leaks.procs[]; .script == "daemon.sh")' \
		'any(.leftovers[]; .script == "daemon.sh")'
	expect_text "$stderr" 'leaked by python3 -m leaky (pid'
}

@test "a process that was already running has its script" {
	need root
	echo 'echo >ready; sleep 60; :' >service.sh
	start sh service.sh "$TOKEN"
	marked ready
	"$BURSAR" attach --pid "$STARTED" --for 500ms --json "$REPORT" --quiet
	expect ".processes[] | select(.pid == $STARTED) | .script == \"service.sh\""
	run -1 grep "$TOKEN" "$REPORT"
}

@test "totals by command cover the processes that have no row" {
	cp "$ACT" many
	cp "$ACT" few
	account -- sh -c './many fork 600 [ ] wait fork 600 [ ] wait; ./few fork 2 [ spin 60 ] wait; :'
	expect_ok '.commands | map({(.comm): .count}) | add == {many: 1201, few: 3, sh: 1}' \
		'([.commands[].cpu_ns] | add) == .cpu_ns' '.processes[-1].count == 705' \
		'.commands[] | select(.comm == "few") | .cpu_ns | within(ms(120); ms(120) + slack)'
	expect_text "$stderr" 'many: 1,201 processes' 'few: 3 processes'
}

@test "a compiler's rows name the source files" {
	need gcc
	echo 'int a;' | tee one.c >two.c
	account -- gcc -c one.c two.c
	expect_ok '[.processes[] | select(.comm == "cc1") | .script] | sort == ["one.c", "two.c"]' \
		'.commands[] | select(.comm == "cc1") | .count == 2'
}

@test "--max-rss names who held the memory, alone or together" {
	need python3
	printf '%s\n' 'import sys, time' 'held = b"x" * (int(sys.argv[1]) << 20)' \
		'open("ready", "w")' 'time.sleep(60)' | tee first.py >second.py
	local job='/usr/bin/python3 first.py $0 & until [ -e ready ]; do sleep 0.05; done; /usr/bin/python3 second.py $1'
	account --max-rss 150M -- sh -c "$job" 110 60
	expect_over rss '.budget.holders[:2] | map(.script) == ["first.py", "second.py"]' \
		'.budget.holders[0].rss_bytes / 1048576 | within(110; 130)'
	expect_text "$stderr" 'held by python3 first.py (pid'
	rm ready
	account --max-rss 150M -- sh -c "$job" 1 400
	expect_over rss '.budget.holders[0] | .script == "second.py" and (.rss_bytes | at_least(120 * 1048576))'
}

#!/usr/bin/env bats
# The requests that the pytest plugin is built on, from a bare client.
# shellcheck disable=SC2016,SC2154 # the commands are for an inner shell; bats sets stderr
load helpers

TALKER=$WORKLOADS/talker

setup() {
	set_up
	fence
}

# bats test_tags=vm
@test "an interrupt signals the client, kills only the span's children, and in the end the client" {
	echo 'trap "echo signalled" USR1; while :; do "$1" await never; echo "child $?"; done' >stubborn
	account -- bash -c '"$2" await finished & bystander=$!
		"$1" first "begin name=it enforce=report blocked=100ms interrupt=10 grace=1s" -- \
			"$BASH" stubborn "$2"
		echo "client $?"; touch finished; wait $bystander; echo "bystander $?"; exit 1' \
		- "$TALKER" "$ACT"
	expect_over blocked '.spans[0] | .verdict == "over_budget" and (.note | contains("was killed"))'
	expect_text "$output" signalled 'child 137' 'client 137' 'bystander 0'
	no_survivors
}

@test "an interrupt, a deferral and a stop are refused where they make no sense" {
	account -- "$TALKER" say 'begin name=a interrupt=10' 'begin name=a enforce=report interrupt=65' \
		stop 'reopen id=1' 'validate cpu=soon' 'validate cpu=1s' 'begin name=a' stop stop end
	expect_ok '[.spans[].verdict] == ["ok"]'
	[[ $(cut -d ' ' -f 1 <<<"$output" | xargs) == 'error error error error error ok ok ok error ok' ]] ||
		fail "$output"
}

@test "deferred spans are limited in bytes, and one that is reopened makes room" {
	need python3
	cat >client.py <<-'END'
		import os, socket
		peer = socket.socket(socket.AF_UNIX)
		peer.connect(os.environ["BURSAR_SOCKET"].replace("@", "\0", 1))
		replies = peer.makefile()
		def say(line):
		    peer.sendall(line.encode() + b"\n")
		    return dict(field.split("=", 1) for field in replies.readline().split()[1:])
		def leak():  # its rules take over 1 MiB
		    say("begin name=it leaks=fds settle=0" + (" ignore=fd:" + "|".join("x" * 490)) * 64)
		    os.open("client.py", os.O_RDONLY)
		    return say("end defer")
		first = leak()
		print(first["verdict"], any(leak()["verdict"] == "leak" for _ in range(80)))
		say("reopen id=" + first["reopen"])
		print(say("end")["verdict"], leak()["verdict"], leak()["verdict"])
	END
	account -- python3 client.py
	[[ $output == $'deferred True\nleak deferred leak' ]] || fail "$output" "$stderr"
}

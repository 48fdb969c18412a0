#!/usr/bin/env bats
# Leak checks on real runtimes and builds: no false alarm, and a planted leak still shows.
load helpers

SOURCES=$ROOT/tests/workloads/runtimes
BUILT=$BUILD/runtimes

# expect_only_planted COMMAND...: it is clean as it is, and leaks one fd when told to.
expect_only_planted() {
	need "$1"
	account --leaks=all -- "$@"
	expect_ok '.unmeasured == []'
	account --leaks -- "$@" leak
	expect_status 123
	expect '.leaks.fds | length == 1 and (.[0].path | endswith("planted"))' '.leaks.procs == []'
}

# expect_leaks 'KIND ...' COMMAND...: what a runtime holds too is a leak when the program makes it.
expect_leaks() {
	account --leaks -- "${@:2}"
	expect_status 123
	expect ".leaks.fds | map(.kind) | join(\" \") == \"$1\""
}

@test "C: only the planted leak" {
	expect_only_planted "$WORKLOADS/chores"
}

@test "Go: only the planted leak" {
	expect_only_planted "$BUILT/chores_go"
	expect '.leaks.fds[0] | calls("net.Listen")' '.leaks.excused > 0'
}

@test "Go: threads that its scheduler starts after a baseline pass a check" {
	CHECK_WITH=$BURSAR "$BUILT/chores_go"
	expect '.verdict == "ok"' '.leaks.excused > 0'
}

@test "Python: only the planted leak" {
	expect_only_planted /usr/bin/python3 "$SOURCES/chores.py"
	expect_leaks 'device pipe pipe' /usr/bin/python3 -c \
		'import os; os.open(os.devnull, os.O_RDONLY); os.pipe()'
}

@test "Python: with spawned workers, the pipe to the resource tracker is all that shows" {
	START_METHOD=spawn account --leaks -- /usr/bin/python3 "$SOURCES/chores.py"
	# From 3.13 Python closes that too.
	expect '.command_exit == 0' '.leaks.fds | map(.kind) | IN(["pipe"], [])'
}

@test "Node.js: only the planted leak, also on process.exit()" {
	expect_only_planted node "$SOURCES/chores.js"
	EXIT_AT_ONCE=1 account --leaks=all -- node "$SOURCES/chores.js"
	expect_ok
	expect_leaks 'device socket' node -e 'fs.openSync("/dev/null");
		net.createServer().listen(0, "127.0.0.1", () => process.exit())'
}

@test "Node.js: process.exit() leaks a child that lives on, but not the sockets to it" {
	account --leaks --settle 0 --leftovers kill -- node -e \
		'child_process.spawn("sleep", ["60"]); process.exit()'
	expect_status 123
	expect '.leaks.fds == []' '.leaks.procs | map(.comm) == ["sleep"]'
}

@test "Java: only the planted leak" {
	expect_only_planted java -jar "$BUILT/chores.jar"
	EXIT_AT_ONCE=1 account --leaks -- java -jar "$BUILT/chores.jar"
	expect_ok
}

@test "Perl: only the planted leak" {
	expect_only_planted perl "$SOURCES/chores.pl"
}

@test "bash: only the planted leak" {
	expect_only_planted bash "$SOURCES/chores.bash"
	expect_leaks 'device device' bash -c 'exec {named}</dev/null 200</dev/null'
}

@test "sudo leaks nothing of its own" {
	need sudo
	account --leaks -- sudo -n "$ACT" open 1
	expect_status 123
	expect '.leaks.fds | map(.comm) == ["act"]'
}

@test "a shell that exits inside a redirection leaks nothing" {
	echo 'die() { exit 0; }; while read -r line; do die >&2; done <script' >script
	account --leaks -- sh -c 'dash script && bash script'
	expect_ok '.leaks.excused > 0'
}

# bats test_tags=vm
@test "a shell's copies of the streams that it was given are no leak, and a file that it opened is" {
	cat >script <<-'END'
		(exec 3>&1)
		exec 3>&1 4>&3 5<&0 >log
		text=$(exec 6>&1 >/dev/null)
		exec 7>planted
	END
	account --leaks -- sh -c '{ sh script && bash script; } >out </dev/null'
	expect_status 123
	expect '.leaks.fds | map(.fd) == [7, 7]'
}

@test "a CMake build and its tests: only the test's own leak" {
	need cmake ctest
	mkdir source
	cat >source/CMakeLists.txt <<-END
		cmake_minimum_required(VERSION 3.16)
		project(chores C)
		enable_testing()
		add_executable(chores_test $ROOT/tests/workloads/chores.c)
		target_compile_definitions(chores_test PRIVATE _GNU_SOURCE)
		add_test(NAME chores COMMAND sh -c "./chores_test \$MISTAKE")
	END
	local steps='cmake -S source -B out && cmake --build out -j 2 && ctest --test-dir out'
	MAKEFLAGS='' account --leaks-in 'out/*_test' -- sh -c "$steps"
	expect_ok '.procs.created > 20'
	MAKEFLAGS='' MISTAKE=leak account --leaks-in 'out/*_test' -- sh -c "$steps"
	expect_status 123
	expect '.leaks.fds | map(.comm) == ["chores_test"]' '.leaks.procs == []'
}

@test "a Go build and its tests: only the test's own leak" {
	need go
	cp "$SOURCES/chores.go" .
	echo 'module chores' $'\ngo 1.19' >go.mod
	cat >chores_test.go <<-'END'
		package main

		import ("os"; "strings"; "testing")

		func TestChores(*testing.T) {
			os.Args = strings.Fields("chores " + os.Getenv("MISTAKE"))
			main()
		}
	END
	export GOCACHE=$BUILD/go-cache GOFLAGS='-buildvcs=false -count=1'
	account --leaks=all --leaks-in '*.test' -- sh -c 'go build && go test -vet=off'
	expect_ok
	MISTAKE=leak account --leaks-in '*.test' -- go test -vet=off
	expect_status 123
	expect '.leaks.fds | length == 1 and (.[0] | calls("chores.TestChores"))' '.leaks.procs == []'
}

# lines_by_valgrind SOURCE COMMAND...: for each fd open at exit, its innermost line in SOURCE.
lines_by_valgrind() {
	valgrind -q --tool=none --track-fds=yes "${@:2}" 2>&1 >/dev/null | awk -v source="$1" '
		/ Open / { wanted = 1 }
		wanted && match($0, source ":[0-9]+") {
			print substr($0, RSTART + length(source) + 1, RLENGTH - length(source) - 1)
			wanted = 0
		}'
}

# expect_agreement COUNT SOURCE PROGRAM ARGUMENT...
expect_agreement() {
	account --leaks -- "$WORKLOADS/$3" "${@:4}"
	TRUTH=$(lines_by_valgrind "$2" "$WORKLOADS/$3" "${@:4}") expect "truth | length == $1" "(truth | sort) ==
		([.leaks.fds[] | first(.stack[] | select(.file // \"\" | endswith(\"$2\"))).line] | sort)"
}

@test "valgrind finds the same leaks, from the same lines" {
	need valgrind
	expect_agreement 0 chores.c chores
	expect_agreement 1 chores.c chores leak
	expect_agreement 1 leaky_cxx.cc leaky_cxx
	expect_agreement 6 act.c act fork 1 [ open 2 ] wait thread 2 [ open 2 ] wait
}

@test "valgrind lists a leak again in each child that inherits it, and bursar once" {
	need valgrind
	(($(lines_by_valgrind act.c "$ACT" open 1 fork 2 [ ] wait | wc -l) == 3))
	account --leaks -- "$ACT" open 1 fork 2 [ ] wait
	expect '.leaks.fds | length == 1'
}

@test "a policy file sets budgets and rules, and the command line overrides it" {
	printf '%s\r\n' '[budgets]' 'max-fds = 40  # plenty' '[leaks]' 'leaks = yes' \
		'ignore = kind=pipe stack=start_helper' >bursar.ini
	account --config bursar.ini -- "$ACT" open 100 hang
	expect_over fds '.budget.limits.fds == 40'
	account --config bursar.ini --max-fds 200 -- sh -c '"$1" spawn; "$2" open 1' sh \
		"$WORKLOADS/leaky" "$ACT"
	expect_status 123
	expect '.leaks.fds | map(.path) == ["/dev/null"]' '.leaks.excused == 60'
	echo 'cpu = soon' >>bursar.ini
	account --config bursar.ini -- touch ran
	expect_status 125
	expect_text "$stderr" "bursar.ini:6: cpu: 'soon' is not a duration"
	[[ ! -e ran ]]
}

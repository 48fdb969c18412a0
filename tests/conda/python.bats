#!/usr/bin/env bats
# Every supported Python, both as conda-forge's executable and with its libpython.

load ../e2e/helpers
load ../e2e/python
load conda

# With --enforce report the process is still there to be asked.
hang_agrees_with_py_spy() {
	local spy pid
	spy=$(conda_env py-spy py-spy)/bin/py-spy
	start_account --blocked 500ms --enforce report -- "$PYTHON" "$SCENES" deadlock
	eventually test -s pid
	pid=$(<pid)
	sleep 2
	TRUTH=$("$spy" dump --json --full-filenames --pid "$pid" |
		jq -c '.[] | [.os_thread_id, [.frames[] | [.name, .filename, .line]]]')
	kill "$pid"
	finish "$STARTED"
	rm pid
	expect 'truth | length == 3' "([.hang.threads[] | [.tid, $SCRIPT]] | sort) == (truth | sort)"
}

check_version() {
	need micromamba cc
	local env
	env=$(conda_env "python-$1" "python=$1")
	PYTHON=$env/bin/python3
	frames_equal_traceback 3 4 5
	origins_outlast_their_code
	native_frames_keep_their_place
	hangs_and_loops_have_lines
	hang_agrees_with_py_spy

	# An executable with another name, and a stripped library.
	mkdir lib
	strip -o "lib/libpython$1.so.1.0" "$(libpython "$1")"
	echo 'int Py_BytesMain(int, char **); int main(int c, char **v) { return Py_BytesMain(c, v); }' |
		cc -o embeds -xc - -xnone "lib/libpython$1.so.1.0" -Wl,-rpath,"$PWD/lib:$env/lib"
	PYTHON=$PWD/embeds PYTHONHOME=$env frames_equal_traceback 6
}

# From 3.15 it is a package of its own.
libpython() {
	local env
	env=$(conda_env "python-$1" "python=$1")
	[[ -e $env/lib/libpython$1.so.1.0 ]] || env=$(conda_env "libpython-$1" "libpython=$1")
	echo "$env/lib/libpython$1.so.1.0"
}

@test "Python 3.10" { check_version 3.10; }
@test "Python 3.11" { check_version 3.11; }
@test "Python 3.12" { check_version 3.12; }
@test "Python 3.13" { check_version 3.13; }
@test "Python 3.14" { check_version 3.14; }
@test "Python 3.15" { check_version 3.15; }

says_so() {
	need micromamba
	account --leaks -- "$(conda_env "${@:2}")/bin/python3" "$SCENES" forked
	expect "[.leaks.fds[] | $SCRIPT] | length == 1 and (.[0] | length == 1)" \
		".leaks.fds[] | ${SCRIPT}[0] | (.[0] | test(\"$1: frames not supported\")) and .[2] == null" \
		'.leaks.fds[] | calls("_PyEval_EvalFrameDefault") and all(.stack[]; .kind != "interpreter")'
}

@test "an older Python has native frames, and says so" {
	says_so "before 3.10" python-3.9 python=3.9
}

@test "a free-threaded Python has native frames, and says so" {
	says_so free-threaded python-3.14t python-freethreading=3.14
}

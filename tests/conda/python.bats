#!/usr/bin/env bats
# Every supported Python, both as conda-forge's executable and with its libpython.

# shellcheck disable=SC2034,SC2154 # the helpers read TRUTH, and set stderr
load ../e2e/helpers
load ../e2e/python
load conda

# With --enforce report the process is still there to be asked.
hang_agrees_with_py_spy() {
	local spy pid
	spy=$(conda_env py-spy py-spy)/bin/py-spy
	rm -f pid
	start_account --blocked 500ms --enforce report -- "$PYTHON" "$SCENES" deadlock
	eventually test -s pid
	pid=$(<pid)
	sleep 2
	TRUTH=$("$spy" dump --json --full-filenames --pid "$pid" |
		jq -c '.[] | [.os_thread_id, [.frames[] | [.name, .filename, .line]]]')
	kill "$pid"
	finish "$STARTED"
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
	a_fault_has_its_line
	[[ $1 != 3.15 ]] || return 0 # py-spy does not read it, and conda-forge has no libpython for it
	hang_agrees_with_py_spy

	# An executable with another name, and a stripped library.
	mkdir lib
	strip -o "lib/libpython$1.so.1.0" "$env/lib/libpython$1.so.1.0"
	echo 'int Py_BytesMain(int, char **); int main(int c, char **v) { return Py_BytesMain(c, v); }' |
		cc -o embeds -xc - -xnone "lib/libpython$1.so.1.0" -Wl,-rpath,"$PWD/lib:$env/lib"
	PYTHON=$PWD/embeds PYTHONHOME=$env frames_equal_traceback 6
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

# plant STATEMENT OPTION...: runs toolz's tests, with that as the first line of one of them.
plant() {
	need micromamba
	local env
	env=$(conda_env pytest python=3.13 pytest toolz)
	cp -r "$env"/lib/python3.13/site-packages/toolz/tests suite
	sed -i "/^def test_groupby():/a\\    $1" suite/test_itertoolz.py
	PLANTED="test_groupby ($PWD/suite/test_itertoolz.py:$(grep -nF "$1" suite/test_itertoolz.py |
		cut -d: -f1))"
	account "${@:2}" -- unshare --net "$env/bin/python3" -m pytest -q suite
}

@test "a leak that is planted in a real pytest suite is in the summary's first lines" {
	plant "__import__('os').open('/etc/passwd', 0)" --leaks
	expect '.leaks.fds | length == 1'
	expect_text "$(head -25 <<<"$stderr")" "$PLANTED"
}

@test "a hang that is planted in a real pytest suite is in the summary's first lines" {
	plant "__import__('queue').Queue().get()" --blocked 1s
	expect_over blocked
	expect_text "$(head -25 <<<"$stderr")" "$PLANTED"
}

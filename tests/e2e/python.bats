#!/usr/bin/env bats
# Python's frames in stacks, with Debian's Python. tests/conda/python.bats has the other versions.

load helpers
load python

PYTHON=/usr/bin/python3

@test "Python: the origins in generated programs equal Python's own tracebacks" {
	frames_equal_traceback 1 2
}

@test "Python: an origin outlasts its code object and its process" {
	origins_outlast_their_code
}

@test "Python: code that a leak refers to is kept while other code is forgotten" {
	account --leaks -- "$PYTHON" "$SCENES" churn
	expect "[.leaks.fds | sort_by(.fd)[] | ${SCRIPT}[1][1:]] == [[\"<early>\", 2], [\"<again>\", 3]]"
}

@test "Python: an extension's frames stand between the script's" {
	native_frames_keep_their_place
}

@test "Python: a hang and a loop have the script's lines, and threads their names" {
	hangs_and_loops_have_lines
}

@test "Python: a fault has the script's line" {
	a_fault_has_its_line
}

@test "Python: each line of a script is one group, and is annotated" {
	GITHUB_ACTIONS=true GITHUB_WORKSPACE=$ROOT account --leaks -- "$PYTHON" "$SCENES" lines
	expect_text "$stderr" "200 fds (file) leaked" "100 fds (file) leaked"
	expect_text "$output$stderr" \
		"file=tests/workloads/python/scenes.py,line=$(at lines second | jq '.[2]'),"
}

@test "Python: rules match a script's functions and files" {
	account --leaks --ignore stack=leak -- "$PYTHON" "$SCENES" lines
	expect '.leaks.excused == 200' '.leaks.fds | length == 100'
	account --leaks --ignore module=scenes.py -- "$PYTHON" "$SCENES" lines
	expect_ok '.leaks.excused == 300'
}

# bats test_tags=vm
@test "Python: a short process's leak and a sleeping thread have their lines" {
	local script=$'import os, time\ndef f():\n    os.dup(0)\n    time.sleep(%s)\nf()'
	local frames='[["f", "<string>", LINE], ["<module>", "<string>", 5]]'
	account --leaks -- "$PYTHON" -ISc "${script/\%s/0}"
	expect "[.leaks.fds[] | $SCRIPT] == [${frames/LINE/3}]"
	account --blocked 300ms -- "$PYTHON" -ISc "${script/\%s/99}"
	expect_over blocked "[.hang.threads[] | $SCRIPT] == [${frames/LINE/4}]"
}

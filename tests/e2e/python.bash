# What must hold for every supported Python. Each check runs the interpreter in $PYTHON.

SCRIPTS=$ROOT/tests/workloads/python
SCENES=$SCRIPTS/scenes.py
# A jq filter for the script's frames of whatever has a stack.
SCRIPT='[.stack[] | select(.kind == "script") | [.function, .file, .line]]'

# at FUNCTION COMMENT: the frame, as in $SCRIPT, for the line of scenes.py that ends in that comment.
at() {
	printf '["%s", "%s", %d]' "$1" "$SCENES" "$(grep -n "# $2\$" "$SCENES" | cut -d: -f1)"
}

frames_equal_traceback() {
	local seed kind found wanted
	for seed in ${SEEDS:-$@}; do
		/usr/bin/python3 -E -X utf8 "$SCRIPTS/generate.py" "$seed" >"$PWD/prögram.py"
		account --leaks=fds,threads,procs,maps --leftovers kill -- \
			"$PYTHON" -X utf8 -W ignore "$PWD/prögram.py"
		expect '.verdict == "leak"' '.command_exit == 0'
		for kind in fds threads procs maps; do
			found=$(jq -c ".leaks.${kind}[] | [.fd, $SCRIPT]" "$REPORT" | sort)
			wanted=$(jq -c "select(.kind == \"$kind\") | [.fd, .frames]" <<<"$output" | sort)
			[[ $found == "$wanted" ]] ||
				fail "seed $seed, $kind:" "$(diff <(echo "$wanted") <(echo "$found"))" || return
		done
		expect '.leaks.fds | length > 10'
	done
}

origins_outlast_their_code() {
	account --leaks -- "$PYTHON" "$SCENES" reused
	expect "[.leaks.fds | sort_by(.fd)[] | ${SCRIPT}[1][2]] == [range(2; 61)]"
	account --leaks -- "$PYTHON" "$SCENES" forked
	expect "[.leaks.fds[] | ${SCRIPT}[:2]] == [[$(at leak leak), $(at forked 'in the child')]]"
}

native_frames_keep_their_place() {
	account --leaks -- "$PYTHON" "$SCENES" callback
	# shellcheck disable=SC2016 # jq's variable
	expect '[.leaks.fds[] | select(.path == "/etc/passwd").stack[] | select(.kind != "interpreter") |
		.function // "" | select(test("^(leak|compare|qsort_r|ffi_call|callback)$"))] as $all |
		$all == ["leak", "compare", "qsort_r", "ffi_call", "callback"]'
}

hangs_and_loops_have_lines() {
	account --blocked 300ms -- "$PYTHON" "$SCENES" deadlock
	expect_over blocked \
		"[.hang.threads[] | ${SCRIPT}[0]] | map(select(. == $(at take deadlock))) | length == 2" \
		"any(.hang.threads[] | ${SCRIPT}[]; . == $(at deadlock join))" \
		'[.hang.runtimes[].threads[].name] == ["MainThread", "left", "rïght 函"]' \
		"[.hang.runtimes[].threads[] | [.tid, $SCRIPT]] - [.hang.threads[] | [.tid, $SCRIPT]] == []"
	account --cpu 600ms -- "$PYTHON" "$SCENES" loop
	expect_over cpu ".budget.by | ${SCRIPT}[0] == $(at loop loop)"
}

a_fault_has_its_line() {
	ulimit -c 0
	account -- "$PYTHON" "$SCENES" fault
	expect "[.deaths[] | ${SCRIPT}[1]] == [$(at fault fault)]"
}

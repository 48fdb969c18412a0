# The pytest plugin's cases, for any Python and pytest.
# shellcheck disable=SC2154 # bats sets output and stderr

PYTHON=/usr/bin/python3
SUITES=$ROOT/tests/adapters/pytest
RUN_OPTIONS=()
export PYTHONPATH=$ROOT/user/adapters/pytest PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 COLUMNS=200

# suite ARGUMENT...: pytest under `bursar run` with RUN_OPTIONS. Files are copied from SUITES.
suite() {
	local word
	for word; do
		[[ ! -f $SUITES/$word ]] || cp "$SUITES/$word" .
	done
	account "${RUN_OPTIONS[@]}" -- "$PYTHON" -B -m pytest -p pytest_bursar -p no:cacheprovider \
		--junitxml junit.xml "$@"
}

# The tests that pytest's own JUnit file gives as failed.
failed_tests() {
	"$PYTHON" -c 'import xml.etree.ElementTree as tree
cases = tree.parse("junit.xml").iter("testcase")
print(*sorted({it.get("name") for it in cases for part in it if part.tag in ("failure", "error")}))'
}

# expect_failed PREFIX FILE: all the tests in the file whose names start so have failed, and no other.
expect_failed() {
	local expected
	expected=$(grep -oP "def \K$1\w*" "$2" | LC_ALL=C sort | xargs)
	expect_status 1
	[[ $(failed_tests) == "$expected" ]] || fail "failed: $(failed_tests)" "$output"
}

only_leaks_fail() {
	suite "$@" --bursar-settle 200ms
	expect_failed test_leaks "$1"
	expect '.spans[] | select(.name | endswith("(teardown)") | not) |
		(.verdict == "ok") != (.name | contains("test_leaks"))'
}

first_use_is_no_leak() {
	only_leaks_fail test_first_use.py "$@"
	# shellcheck disable=SC2016 # jq's variable
	expect 'def of($name): .spans[] | select(.name | endswith($name)).leaks;
		(of("pipe_beside_a_fixture") | (.fds | map(.kind)) == ["pipe", "pipe"] and .threads + .procs + .maps == []),
		(of("thread_beside_a_fixture") | (.threads | length) == 1 and .fds + .procs + .maps == []),
		(of("zombie_beside_a_fixture") | (.procs | length) == 1)'
	expect_text "$output" '= bursar =' ' clean, 6 leaked' \
		'test_first_use.py::test_leaks_pipe_beside_a_fixture: 2 fds (pipe)'
}

stuck_tests_fail_with_their_lines() {
	local name line
	fence
	suite test_stuck.py --tb short "$@"
	expect_failed test_stuck test_stuck.py
	while read -r name; do
		line=$(grep -n "  # $name\$" test_stuck.py)
		[[ $output == *"test_stuck.py:${line%%:*}"[:\)]* ]] || fail "no line of $name" "$output"
	done < <(grep -oP 'def test_stuck_\K\w+' test_stuck.py)
	expect '.spans[] | select(.name | test("test_stuck[^.]*$") and (test("teardown") | not)) | .verdict == "over_budget"' \
		'.leftovers == []'
	expect_text "$output" '17 over budget' '1 xfailed'
	no_survivors
}

# A second lock of a pthread mutex, which no signal ends, and then a test that passes.
write_deadlock() {
	cat >test_c.py <<-'END'
		import ctypes
		def test_deadlock():
		    mutex = ctypes.create_string_buffer(64)
		    for _ in range(2):
		        ctypes.PyDLL(None).pthread_mutex_lock(mutex)
		def test_next():
		    pass
	END
}

a_worker_in_c_is_killed() {
	write_deadlock
	suite test_c.py --bursar-stall 300ms --bursar-grace 200ms "$@" -n 1
	expect_over stall '[.spans[].verdict] == ["over_budget", "ok"]'
	expect_text "$output" '1 failed, 1 passed'
	expect_text "$stderr" "test_deadlock ($PWD/test_c.py:5)"
}

write_leaks() {
	cat >test_it.py <<-'END'
		import os, pytest
		@pytest.fixture(scope="session")
		def wide():
		    yield
		def test_zero():
		    os.open("/dev/zero", 0)
		@pytest.mark.bursar(ignore="path=/dev/full", cpu="3m")
		def test_three():
		    for name in "zero", "full", "urandom":
		        os.open("/dev/" + name, 0)
		def test_null(wide):
		    os.open("/dev/null", 0)
		def test_clean():
		    pass
	END
}

# The file of known leaks is longer than one request, and is found from another folder.
warn_then_fail_only_new_leaks() {
	write_leaks
	suite --bursar-on-leak warn --bursar-settle 0
	expect_status 0
	expect_text "$output" '4 tests: 1 clean, 3 leaked (warning)' /dev/urandom \
		"at test_null ($PWD/test_it.py:12)"
	seq -f '# %070g' 1000 >known.txt
	"$BURSAR" known "$REPORT" >>known.txt
	printf '%s\n' '[pytest]' 'bursar_known = known.txt' 'bursar_settle = 0' >pytest.ini
	sed -i 's/^    pass/    os.pipe()/' test_it.py
	mkdir below
	cd below || return
	suite .. -k 'not zero' "$@"
	expect_status 1
	[[ $(failed_tests) == test_clean ]] || fail "$output"
	expect_text "$output" '3 tests: 2 with known leaks, 1 leaked' '1 known leak did not occur'
}

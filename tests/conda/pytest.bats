#!/usr/bin/env bats
# The pytest plugin under the newest pytest, and under each design of pytest-asyncio.

# shellcheck disable=SC2034,SC2154 # the helpers read PYTHON, and set output
load ../e2e/helpers
load ../e2e/pytest
load conda

setup() {
	set_up
	need micromamba
	PYTHON=$(conda_env pytest-plugins python=3.14 pytest pytest-asyncio pytest-xdist pytest-socket)/bin/python3
	unset PYTEST_DISABLE_PLUGIN_AUTOLOAD
}

@test "newest pytest: first uses are no leak" { first_use_is_no_leak; }
@test "newest pytest: nor under xdist" { first_use_is_no_leak -n 2; }
@test "newest pytest: stuck tests fail with their lines" { stuck_tests_fail_with_their_lines; }
@test "newest pytest: also under xdist" { stuck_tests_fail_with_their_lines -n 1; }
@test "newest pytest: a worker that is stuck in C is killed" { a_worker_in_c_is_killed; }
@test "newest pytest: warnings and known leaks" { warn_then_fail_only_new_leaks; }
@test "newest pytest: tests may patch socket, os and time" { only_leaks_fail test_patched.py; }

@test "newest pytest: --disable-socket does not reach the plugin" {
	printf '%s\n' 'import os, pytest, socket' 'def test_leaks_pipe(): os.pipe()' \
		'def test_blocked(): pytest.raises(RuntimeError, socket.socket)' >test_it.py
	only_leaks_fail test_it.py --disable-socket
}

@test "newest pytest-asyncio" { only_leaks_fail test_coroutines.py; }

@test "pytest-asyncio 0.21, 0.24 and 0.26" {
	local version
	for version in 0.21 0.24 0.26; do
		PYTHON=$(conda_env "pytest-asyncio-$version" python=3.12 'pytest<9' "pytest-asyncio=$version")/bin/python3
		only_leaks_fail test_coroutines.py
	done
}

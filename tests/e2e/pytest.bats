#!/usr/bin/env bats
# The pytest plugin, under Debian's pytest. tests/conda/pytest.bats has the newest.
# shellcheck disable=SC2154,SC2034 # bats sets stderr, and the helpers read RUN_OPTIONS
load helpers
load io
load pytest

@test "what a wider fixture or the runtime makes at its first use is no leak, and a kept pipe is" {
	first_use_is_no_leak
}

@test "the same under xdist" {
	first_use_is_no_leak -p xdist.plugin -n 2
}

@test "pytest-asyncio's loops and threads are no leak, and a test's own are" {
	only_leaks_fail test_coroutines.py -p pytest_asyncio.plugin
}

@test "tests may patch socket, os and time" {
	only_leaks_fail test_patched.py
}

@test "a test over its budget fails with its line, and the suite goes on" {
	stuck_tests_fail_with_their_lines
}

@test "a test that is stuck in C ends pytest, and the run names its line" {
	write_deadlock
	suite test_c.py --bursar-stall 100ms --bursar-grace 200ms
	expect_over stall '.command_exit == 137' '[.spans[].verdict] == ["over_budget"]'
	expect_text "$stderr" "test_deadlock ($PWD/test_c.py:5)" 'its process was killed'
}

@test "under xdist it ends only its worker" {
	a_worker_in_c_is_killed -p xdist.plugin
}

@test "a starved test passes its budgets, though it takes many times as long" {
	local cpus
	cpus=$(taskset -cp $$)
	start taskset -c "${cpus##*[ ,-]}" "$ACT" await go fork 8 [ loop ] wait
	cat >test_starved.py <<-END
		import os, time
		def test_starved():
		    began = time.thread_time()
		    os.sched_setaffinity(0, [${cpus##*[ ,-]}])
		    open("go", "w").close()
		    while time.thread_time() < began + 0.1:
		        pass
		    os.kill(-$STARTED, 9)
	END
	suite test_starved.py --bursar-cpu 300ms --bursar-blocked 300ms --bursar-stall 300ms
	expect_ok '.spans[0] | .verdict == "ok" and .budget.limits.cpu == ms(300) and .wait_ns > .cpu_ns'
}

@test "a test that writes past its budget is interrupted" {
	need_storage
	cat >test_it.py <<-END
		import pathlib, time
		def test_fills():
		    pathlib.Path("out").write_bytes(bytes(8 << 20))
		    time.sleep(1000)
		def test_next(): pass
	END
	suite test_it.py --bursar-max-write 4M
	expect '.spans[0].budget | .exceeded == "write" and .enforce == "interrupt"' \
		'.spans[-1] | (.name | endswith("test_next")) and .verdict == "ok"'
}

@test "no marker loosens a budget of the run" {
	printf '%s\n' 'import pytest, time' '@pytest.mark.bursar(stall="1h", grace="1h")' \
		'def test_it(): time.sleep(1000)' >test_it.py
	RUN_OPTIONS=(--stall 500ms)
	suite test_it.py
	expect_over stall '.spans[0].unfinished'
}

@test "a suite warns of its leaks, records them, and then fails only a new one, under xdist" {
	warn_then_fail_only_new_leaks -p xdist.plugin -n 2
}

@test "a marker wins over the command line, and that over the ini file, and rules add up" {
	write_leaks
	printf '%s\n' '[pytest]' 'bursar_cpu = 1m' 'bursar_stall = 1m' 'bursar_blocked = 1m' \
		'bursar_settle = 0' 'bursar_leaks = fds, procs' 'bursar_ignore =' '  path=/dev/zero' >pytest.ini
	suite --bursar-cpu 2m --bursar-blocked none --bursar-ignore path=/dev/urandom
	expect_status 1
	[[ $(failed_tests) == test_null ]] || fail "$output"
	expect '[.spans[].budget.limits.cpu / 6e10] == [2, 3, 2, 2]' \
		'.spans[].budget.limits | .stall == 6e10 and .blocked == null' \
		'.spans[].leaks | .fds and .procs and .threads == null'
	expect_text "$output" '4 tests: 3 clean, 1 leaked' "at test_null ($PWD/test_it.py:12)"
}

@test "a bad option stops pytest with one message, and a bad marker fails one test" {
	write_leaks
	suite --bursar-cpu soon
	expect_status 4
	expect_text "$stderr" '--bursar-cpu or bursar_cpu' soon
	suite --bursar-known missing.txt
	expect_status 4
	expect_text "$stderr" "No such file or directory: '$PWD/missing.txt'"
	sed -i 's/"3m"/"soon"/' test_it.py
	suite --bursar-leaks none
	[[ $(failed_tests) == test_three ]] || fail "$output"
	expect_text "$output" soon '3 tests: 3 not checked for leaks'
}

@test "a session that stops early still judges what it had put off" {
	write_leaks
	sed -i 's/^    pass/    assert False\ndef test_never(): pass/' test_it.py
	suite --bursar-settle 0 -x -k 'null or clean or never'
	expect '[.spans[].verdict] == ["failed", "leak"]'
	expect_text "$output" 'ERROR test_it.py::test_null'
}

@test "a run that is killed does not pass a test whose check was put off" {
	write_leaks
	sed -i 's/^    pass/    os._exit(0)/' test_it.py
	suite -k 'null or clean'
	expect '.spans[] | select(.name | endswith("test_null")) | .verdict == "incomplete"'
}

@test "of many tests that share a fixture, exactly those that keep an fd leak, in any order" {
	cat >test_random.py <<-'END'
		import json, os, pytest, random
		def closer():
		    fds = []
		    yield fds
		    for fd in fds:
		        os.close(fd)
		first = pytest.fixture(closer, scope="session", name="first")
		second = pytest.fixture(closer, scope="module", name="second")
		seeded = random.Random(1)
		PLANS = [seeded.choices(["first", "second", "closed", "kept"], [5, 5, 5, 1], k=3) for _ in range(300)]
		json.dump([plan.count("kept") for plan in PLANS], open("truth", "w"))
		@pytest.mark.parametrize("n", seeded.sample(range(300), 300))
		def test_it(n, request):
		    for step in PLANS[n]:
		        fd = os.open(os.devnull, 0)
		        if step == "closed":
		            os.close(fd)
		        elif step != "kept":
		            request.getfixturevalue(step).append(fd)
	END
	suite test_random.py --bursar-settle 0 --tb no
	TRUTH=$(<truth) expect '.spans | sort_by(.name | scan("[0-9]+") | tonumber) | map(.leaks.fds | length) == truth[0]'
}

#!/usr/bin/env bats
# The adapters and the recipes of docs/spans.md, each under its real runner.
# shellcheck disable=SC2154 # bats sets stderr
load helpers

EXAMPLES=$ROOT/tests/adapters
GO_TEST=(go test -count=1 -v -parallel=2)
PYTEST=(/usr/bin/python3 -B -m pytest -p pytest_bursar -p no:cacheprovider -v
	"$EXAMPLES/pytest/test_example.py")
export GOCACHE=$BUILD/go-cache PYTHONPATH=$ROOT/user/adapters/pytest

# recipe LANGUAGE WORD: the block of code in docs/spans.md that has this word.
recipe() {
	awk -v RS='```' "/^$1\n/ && /$2/ { sub(/^$1\n/, \"\"); print }" "$ROOT/docs/spans.md"
}

# starve: starts hogs, and sets PINNED to a prefix that shares their CPU.
starve() {
	local allowed
	allowed=$(taskset -cp $$)
	PINNED=(taskset -c "${allowed##*[ ,-]}")
	start "${PINNED[@]}" "$ACT" await go fork 8 [ loop ] wait
}

go_fails_only_the_leaks() {
	need go
	cd "$EXAMPLES/go" || return
	account "$@" -- "${GO_TEST[@]}"
	expect_status 1
	[[ $(grep -oP '^ *--- FAIL: \K\S+' <<<"$output" | xargs) == 'TestLeaksListener TestLeaksGoroutine TestLeaksHeap TestLeaksCPU' ]] ||
		fail "$output"
	expect '.spans[] | (.verdict == "ok") != (.name | startswith("TestLeaks"))' \
		'.spans[] | select(.name == "TestLeaksListener") | .leaks.fds | map(.path | test("listening")) == [true]' \
		'.spans[-1].name == "TestLongName/" + "é" * 1993 + "..."'
	expect_text "$output" 'TestLeaksGoroutine.func1' 'overlap'
}

@test "go test: the runtime's own fds and threads pass, and only the tests that leak fail" {
	go_fails_only_the_leaks
}

@test "go test: with --leaks, a leaked listener comes with its stack" {
	go_fails_only_the_leaks --leaks --leaks-in '*.test'
	expect_text "$output" example.listen
}

@test "go test: teardown that is late because it is starved is no leak" {
	need go
	(cd "$EXAMPLES/go" && go test -c -o "$BATS_TEST_TMPDIR/example.test")
	starve
	touch go
	account -- "${PINNED[@]}" ./example.test -test.run Starved
	expect_ok '.spans[0].verdict == "ok"' '.wall_ns > ms(700)'
}

@test "go test: outside a run the check is skipped aloud or fails, and the context ends early" {
	need go
	cd "$EXAMPLES/go"
	run "${GO_TEST[@]}" -run LeaksListener
	expect_status 0
	expect_text "$output" 'SKIP: TestLeaksListener/bursar'
	BURSAR_REQUIRE=1 run "${GO_TEST[@]}" -run FirstUse
	expect_status 1
	AWAIT_DEADLINE=1 run "${GO_TEST[@]}" -run Context -timeout 2s
	expect_text "$output" 'gave up in time'
}

@test "pytest: fixtures and the runtime pass, and only the tests that leak fail" {
	account -- "${PYTEST[@]}"
	expect_status 1
	[[ $(grep -oP '^ERROR .*::\K\w+' <<<"$output" | xargs) == 'test_leaks_listener test_leaks_thread test_leaks_gauge test_leaks_cpu test_leaks_first_of_two_kinds' ]] ||
		fail "$output"
	expect '.spans | length == 12' '.spans[] | (.verdict == "ok") != (.name | contains("test_leaks"))' \
		'.spans[6] | .window_ns == ms(5000) and .retries and .leaks.excused == 1' \
		'.spans[11].name | length == 4003 and endswith("...")'
	expect_text "$output" '11 passed' listening
}

@test "pytest: teardown that is late because it is starved is no leak" {
	starve
	cat >conftest.py <<-END
		import os
		def pytest_collection_finish():
		    open("go", "w").close()
		    os.sched_setaffinity(0, [${PINNED[2]}])
	END
	PYTHONPATH+=:. account -- "${PYTEST[@]}" -p conftest -k starved
	expect_ok '.spans[0].verdict == "ok"'
	[[ $output =~ \ in\ ([0-9]+)\.([0-9]+)s ]]
	((10#${BASH_REMATCH[1]}${BASH_REMATCH[2]} > 70))
}

@test "pytest: outside a run the checks are skipped aloud, or fail" {
	run "${PYTEST[@]}" -k listener
	expect_status 0
	expect_text "$output" SKIPPED
	BURSAR_REQUIRE=1 run "${PYTEST[@]}" -k listener
	expect_status 1
}

@test "GoogleTest: the recipe fails the test that leaks, and skips outside a run" {
	need c++
	recipe cpp BursarTest >recipe.h
	c++ -I. -I"$ROOT/user/lib" -o example "$EXAMPLES/gtest/example.cc" "$BUILD/lib/libbursar.a" \
		-lgtest -lgtest_main -pthread
	account -- ./example
	expect_status 1
	expect_text "$output" 'FAILED  ] Files.Leaks' 'OK ] Files.Clean' /dev/null
	run ./example
	expect_text "$output" 'SKIPPED ] Files.Leaks'
	BURSAR_REQUIRE=1 run ./example
	expect_status 1
}

@test "prove: the recipe fails the file that leaks" {
	need prove root
	cp -r "$EXAMPLES/prove" t
	recipe sh prove | sed 's/^sudo //' >commands
	PATH=${BURSAR%/*}:$PATH run sh commands
	expect_status 1
	expect_text "$output" 't/clean.t .. ok' 't/leaks.t (Wstat: 31488' /dev/null
}

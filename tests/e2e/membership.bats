#!/usr/bin/env bats
# A member finds its run without the environment, and from other namespaces. An outsider does not.
# shellcheck disable=SC2154 # bats sets stderr
load helpers
load agent
load sudo

# As Bazel's linux-sandbox: it sees no ancestor, no abstract socket and no variable.
SANDBOX=(unshare --user --map-current-user --pid --net --fork --mount-proc env -i)

setup() {
	set_up_agent
	cp "$WORKLOADS/spanner" .
	LEAK=("$BURSAR" span leaks -- "$ACT" open 4)
}

teardown() {
	clean_up_agent
}

own_account() {
	run --separate-stderr with_own_run "$BURSAR" run --json "$REPORT" "$@" 3>&-
}

expect_span_leaked() {
	expect ".spans | map(.verdict) == [${1:-\"leak\"}]"
}

@test "a span finds its run with an empty environment, after a double fork, where /run is read-only" {
	run with_own_run sh -c 'mount -o remount,ro /run && exec "$@"' - "$BURSAR" run --json "$REPORT" \
		--leftovers wait -- "$ACT" daemon [ exec /usr/bin/env -i "${LEAK[@]}" ]
	expect_status 123
	expect_span_leaked
}

@test "the CLI and libbursar find it as another user, and from other namespaces" {
	local way
	for way in "setpriv --reuid $BOB --regid $BOB --clear-groups env -i" 'unshare --net' \
		'unshare --net env -i' "${SANDBOX[*]}"; do
		# shellcheck disable=SC2086 # several words
		own_account -- sh -c "$way \"\$@\"; $way ./spanner fd" - "${LEAK[@]}"
		expect_span_leaked '"leak", "leak"'
	done
}

@test "the Go and pytest adapters find it too" {
	need go
	local way
	(cd "$ROOT/tests/adapters/go" && GOCACHE=$BUILD/go-cache go test -c -o "$PLACE/go.test")
	cp -r "$ROOT/user/adapters/pytest/pytest_bursar" .
	printf '%s\n' 'import os' 'def test_leak(): os.pipe()' >test_it.py
	for way in 'env -i' "${SANDBOX[*]}"; do
		own_account -- sh -c "$way ./go.test -test.run LeaksListener
			$way /usr/bin/python3 -B -m pytest -p pytest_bursar -p no:cacheprovider test_it.py"
		expect_span_leaked '"leak", "leak"'
	done
}

@test "of nested runs, the innermost gets the span" {
	local way
	for way in 'env -i' "${SANDBOX[*]}"; do
		# shellcheck disable=SC2086 # several words
		own_account -- "$BURSAR" run --json inner.json -- $way "${LEAK[@]}"
		REPORT=inner.json expect_span_leaked
		expect '.spans == []'
	done
}

@test "a job of the agent finds it at a socket that only the environment named" {
	start_agent
	job "$ALICE" -- env -i "${LEAK[@]}"
	expect_status 123
	expect_span_leaked
}

@test "an outsider beside a run is unchecked, and a killed run's socket is removed by the next" {
	cat >beside <<-END
		./bursar run -- ./act mark ready hang &
		./act await ready
		env -i ${LEAK[*]}
		${SANDBOX[*]} ${LEAK[*]}
		setpriv --reuid $BOB touch /run/bursar-runs/bursar-f-1-1 || echo not writable
		ls /run/bursar-runs | wc -l >during
		kill -KILL \$!
		wait
		./bursar run -- true
		ls /run/bursar-runs >after
	END
	run with_own_run sh beside
	[[ $(grep -c 'is not checked' <<<"$output") == 2 ]]
	expect_text "$output" 'not writable'
	[[ $(<during) == 1 && -e after && ! -s after ]]
}

#!/usr/bin/env bats
# The goroutines of a Go program that hangs, with Debian's Go.
load helpers
load goroutines

@test "a deadlock under go test names the test's goroutine, and groups the rest" {
	need go
	check_deadlock_under_go_test go
}

@test "the goroutines of a stripped program are those of its own traceback" {
	need go
	check_against_traceback go
}

@test "reading goroutines does not disturb a job that is not to be killed" {
	need go
	(cd "$HANG_SOURCE" && go test -vet=off -c -o "$OLDPWD/hang")
	account --enforce report --stall 300ms -- ./hang -test.run Deadlock -test.timeout 2s
	expect_status 2
	expect '.stopped_ns == 0' "$(own_lines '.role == "test"') | .[0] == $(line_of receive)"
}

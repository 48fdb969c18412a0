#!/usr/bin/env bats
# The goroutines of a Go program that hangs, with the newest Go.
load ../e2e/helpers
load ../e2e/goroutines
load conda

@test "a deadlock under the newest go test names the test's goroutine" {
	check_deadlock_under_go_test "$(conda_env go go-nocgo)/bin/go"
}

@test "the newest Go's goroutines are those of its own traceback, also in a PIE" {
	check_against_traceback "$(conda_env go go-nocgo)/bin/go"
	check_against_traceback "$(conda_env go go-nocgo)/bin/go" -buildmode=pie
}

#!/usr/bin/env bats
# A job cannot lift an operator's limit on sleep by stopping itself.
load helpers
load agent

setup() {
	set_up_agent
}

teardown() {
	clean_up_agent
}

@test "a job that stops itself is still under the agent's maximum" {
	policy '[maximum]' 'stall = 500ms'
	start_agent
	job "$ALICE" -- sh -c 'kill -STOP $$'
	expect_over stall '.budget.by_operator' 'any(.hang.threads[]; .state == "stopped")'
}

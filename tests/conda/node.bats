#!/usr/bin/env bats
# The event loop and the JavaScript frames of the newest Node.js, and of those with long support.
load ../e2e/helpers
load ../e2e/node
load conda

check_all() {
	need micromamba
	local node
	node=$(conda_env "$@")/bin/node
	check_what_keeps_it_alive "$node"
	check_loop_in_each_tier "$node"
	check_generated_programs "$node" {1..12}
	check_synchronous_child "$node"
	check_worker "$node"
	check_node_test "$node"
}

@test "the newest Node.js" {
	check_all nodejs nodejs
}

@test "Node.js 24" {
	check_all nodejs-24 nodejs=24
}

@test "Node.js 22" {
	check_all nodejs-22 nodejs=22
}

#!/usr/bin/env bats
# The guardian ends the tree by /proc alone, with or without the kernel's `children` files.
load helpers

# bursar has seen the release when it sleeps in epoll with nothing left to read.
has_taken_orders() {
	[[ $(<"/proc/$STARTED/wchan") == *poll* ]]
}

ends_the_tree() {
	fence
	cp "$ACT" cached
	start "$ACT" mark outsider hang
	start_account --cpu 1h --release exe=cached -- "$ACT" \
		daemon [ exec ./cached fork 1 [ mark spared hang ] mark spared hang ] \
		thread 1 [ fork 1 [ detach fork 1 [ mark deep hang ] hang ] hang ] \
		daemon [ relay 0 ] await spared mark ready hang
	marked ready
	marked deep
	marked spared 2
	eventually has_taken_orders
	kill -KILL "$STARTED"
	only_the_released_are_left() {
		[[ $(sort "$FENCE/cgroup.procs") == "$(sort spared)" ]]
	}
	eventually only_the_released_are_left
	alive "$(<outsider)"
}

@test "the guardian ends a deep and a forking tree, and spares what was released" {
	ends_the_tree
}

# bats test_tags=vm
@test "it does the same by reading every process, as on a kernel without children files" {
	BURSAR_SCAN_PROC=1 ends_the_tree
}

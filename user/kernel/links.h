/*
 * Detaching programs. The kernel waits for RCU, one link after another: over 100 ms for each
 * function, and about 50 ms for a tracepoint on which exactly one younger program stays.
 */
#pragma once

#include <bpf/libbpf.h>
#include <pthread.h>
#include <stdint.h>

#include "base/memory.h"

struct links {
	VEC(struct bpf_link *) list;
	pthread_t closer;
	bool closing;
};

/* Takes the result of one of libbpf's functions that attach. Returns 0 or a negative errno. */
int links_add(struct links *links, struct bpf_link *link);

void links_close(struct links *links);
/* The same in a thread. The next call of any of these functions waits for it. */
void links_close_in_thread(struct links *links);
/* The same for a caller that is about to exit: a child does the waiting. */
void links_close_in_child(struct links *links);
void links_move(struct links *to, struct links *from);
void links_wait(struct links *links);

/* How long a process tree has waited for a CPU, from samples of /proc. */
#pragma once

#include "base/process.h"

struct waiter;

/* Start with it zeroed. */
struct waiting {
	uint64_t total_ns, began_ns, sampled_ns;
	VEC(struct waiter) list; /* by id */
};

/* Adds to total_ns the longest that any one of these threads has waited since the last sample. */
void waiting_sample(struct waiting *waiting, const struct proc_list *threads, uint64_t now);
void waiting_free(struct waiting *waiting);

#define auto_waiting __attribute__((cleanup(waiting_free)))

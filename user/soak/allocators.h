/* Finds the allocators in the processes of a soak, and where to probe them. */
#pragma once

#include "kernel/heap.h"

struct allocators {
	struct heap_probes probes;
	VEC(int) files;
	size_t processes; /* that were candidates; the largest HEAP_PROCS get probes */
	bool has_python;
};

/* `dir` is a process's folder in /proc. Fails with -EPERM for want of privileges. */
int allocators_find(struct allocators *allocators, int dir, bool with_descendants);
void allocators_free(struct allocators *allocators);

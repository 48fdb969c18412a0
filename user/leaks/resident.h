/* How much of some mappings is really in memory: a sparse file costs only its touched pages. */
#pragma once

#include <stdint.h>

#include "base/memory.h"

/* One --resident: the mappings whose path contains `text`. */
struct resident_gate {
	const char *text;
	uint64_t baseline, tolerance;
	uint64_t bytes,
		mappings; /* as last measured; `bytes` is unknown if there are no mappings */
};

struct resident_gates {
	VEC(struct resident_gate) list;
};

/*
 * `dir` comes from procfs_open(). When no mapping matches it fails with -ENODATA, since a misspelt
 * text would otherwise pass every check.
 */
int resident_measure(int dir, struct resident_gate *gate);

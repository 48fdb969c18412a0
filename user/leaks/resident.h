/* How much of some mappings is really in memory: a sparse file costs only its touched pages. */
#pragma once

#include <stdint.h>

struct resident {
	uint64_t bytes, mappings;
};

/*
 * Sums the mappings whose path contains `text`; `dir` comes from procfs_open(). When none does it
 * fails with -ENODATA, since a misspelt text would otherwise pass every check.
 */
int resident_measure(int dir, const char *text, struct resident *resident);

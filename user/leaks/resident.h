/* How much of some mappings is really in memory: a sparse file costs only its touched pages. */
#pragma once

#include "report/report.h"

struct resident_gates {
	VEC(struct resident_gate) list;
};

/*
 * `dir` comes from procfs_open(). When no mapping matches it fails with -ENODATA, since a misspelt
 * text would otherwise pass every check.
 */
int resident_measure(int dir, struct resident_gate *gate);

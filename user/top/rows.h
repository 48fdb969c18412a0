/* One sample's processes, grouped in each of the three ways. */
#pragma once

#include "top/machine.h"

enum grouping {
	BY_PROCESS,
	BY_TREE,
	BY_CGROUP,
	GROUPINGS,
};

extern const char *const grouping_names[GROUPINGS];

/* Its strings and links last until the next groupings_build(), or the next sample. */
struct row {
	const char *name, *cgroup;
	uint32_t serial, pid; /* 0 for a cgroup, or for brief processes that share a name */
	struct row *parent;   /* in the tree */
	struct usage usage;   /* in the tree, with all descendants */
	struct rates rates;
	uint32_t account;
	bool brief, alive;
};

struct row_list {
	VEC(struct row) list;
};

struct cgroup_growth {
	char *name;
	struct growth growth;
};

struct groupings {
	struct row_list by[GROUPINGS];
	struct usage total;
	VEC(struct cgroup_growth) cgroups; /* by name */
};

void groupings_build(struct groupings *groupings, struct processes *processes, uint64_t now);
void groupings_free(struct groupings *groupings);

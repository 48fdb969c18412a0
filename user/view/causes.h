/* Where the time spent waiting for a CPU went, the largest cause first. */
#pragma once

#include <jansson.h>

#include "base/memory.h"

struct cause {
	char *name; /* completes "that time went to ..." */
	double ns;
	size_t processes; /* of a neighbour: those of one name in one cgroup count together */
	bool own;
};

struct causes {
	VEC(struct cause) list;
	double ns;
};

struct causes causes_of(const json_t *subject);
/* Whether that one deserves a line in a list of at most `most`. */
bool cause_is_told(const struct causes *causes, size_t index, size_t most);
void causes_free(struct causes *causes);

#define auto_causes __attribute__((cleanup(causes_free)))

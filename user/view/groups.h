/* Rows of a report that tell the same story, gathered in linear time and sorted by weight. */
#pragma once

#include <jansson.h>

#include "base/memory.h"

struct group {
	VEC(const json_t *) rows;
	double weight;
	size_t order; /* of its first row, to break ties */
};

struct groups {
	VEC(struct group) list;
};

/*
 * Rows are alike when they have the same stack and the same text in each of `keys`, which ends in
 * NULL. A group weighs the sum of its rows' `weight` field, or their number if that is NULL.
 */
struct groups group_rows(const json_t *rows, const char *const *keys, const char *weight);
void groups_free(struct groups *groups);

#define auto_groups __attribute__((cleanup(groups_free)))

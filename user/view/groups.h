/* Rows of a report that are alike, grouped in one pass and sorted by weight. */
#pragma once

#include "base/json.h"
#include "base/memory.h"

#define GROUP_ROWS_KEPT 4

struct group {
	struct {
		json_t *items[GROUP_ROWS_KEPT]; /* only the first ones */
		size_t count;
	} rows;
	bool several_pids;
	double weight;
	size_t order; /* of its first row, to break ties */
};

struct groups {
	VEC(struct group) list;
};

/*
 * Rows are alike when they have the same stack and the same text in each of `keys`, which ends in
 * nullptr. A group weighs the sum of its rows' `weight` field; a row without one weighs 1.
 */
struct groups group_rows(const json_t *rows, const char *const *keys, const char *weight);
/* The same in the order of their first rows. */
struct groups group_rows_in_order(const json_t *rows, const char *const *keys, const char *weight);
void groups_free(struct groups *groups);

#define auto_groups __attribute__((cleanup(groups_free)))

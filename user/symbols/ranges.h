/* What covers an address: add the ranges, sort once, then look up. */
#pragma once

#include <stdint.h>

#include "base/memory.h"

struct range {
	uint64_t start, end;
	uint64_t item;
};

struct ranges {
	VEC(struct range) list;
};

void ranges_add(struct ranges *ranges, uint64_t start, uint64_t end, uint64_t item);

/* Among ranges with one start, the one with the greatest item is found. */
void ranges_sort(struct ranges *ranges);

/* The last range to start at or before `address`, if it reaches that far. */
const struct range *ranges_find(const struct ranges *ranges, uint64_t address);

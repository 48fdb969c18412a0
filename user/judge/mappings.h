/* Whether a shared mapping is new since a baseline. */
#pragma once

#include <stdint.h>

#include "base/memory.h"

/*
 * What mprotect() and munmap() leave alone when they split a mapping. `base` is the address of the
 * file's offset 0. It tells two mappings of one file apart where mmap() is not seen, and is 0 where
 * it is, so that mremap() may move one.
 */
struct mapping_id {
	uint64_t base, device, inode;
};

/* Start with it zeroed, add each mapping, then close it. */
struct mapping_baseline {
	uint64_t at;
	VEC(struct mapping_id) ids;
};

int mapping_id_order(const void *a, const void *b);

void mapping_baseline_add(struct mapping_baseline *baseline, struct mapping_id id);
/* An mmap() from the time `at` on is after the baseline. */
void mapping_baseline_close(struct mapping_baseline *baseline, uint64_t at);
void mapping_baseline_free(struct mapping_baseline *baseline);

/* `made_at` is the time of its mmap(), or 0 if none was seen, as for a piece of a split mapping. */
bool mapping_is_new(const struct mapping_baseline *baseline, struct mapping_id id,
		    uint64_t made_at);

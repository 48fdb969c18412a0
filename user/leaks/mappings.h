/* The mappings of one process, from /proc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

struct mapping {
	uint64_t start, end, offset, device, inode;
	uint64_t resident; /* bytes; 0 unless it was asked for */
	bool shared;
	const char *path; /* "" for anonymous memory */
};

struct mappings {
	VEC(struct mapping) list; /* by address */
	char *text;
};

/* `dir` is the process's folder in /proc. Resident sizes cost a walk of the page tables. */
int mappings_read(struct mappings *mappings, int dir, bool with_resident);
void mappings_free(struct mappings *mappings);

#define auto_mappings __attribute__((cleanup(mappings_free)))

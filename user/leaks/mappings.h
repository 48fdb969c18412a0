/* The mappings of one process, from /proc. */
#pragma once

#include "judge/mappings.h"

struct mapping {
	struct mapping_id id;	/* first, so that mapping_id_order() sorts these */
	uint64_t bytes, offset; /* in the file */
	uint64_t resident;	/* bytes; 0 unless it was asked for */
	bool shared, executable, inaccessible;
	const char *path; /* "" for anonymous memory */
};

struct mappings {
	VEC(struct mapping) list;
	char *text;
};

/* `dir` is the process's folder in /proc. Resident sizes cost a walk of the page tables. */
int mappings_read(struct mappings *mappings, int dir, bool with_resident);
void mappings_free(struct mappings *mappings);

#define auto_mappings __attribute__((cleanup(mappings_free)))

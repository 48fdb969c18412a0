/* A resource as /proc shows it, with what tells it from others. */
#pragma once

#include <inttypes.h>

#include "judge/mappings.h"
#include "judge/resource.h"

/* In the id of a mapping, this follows its base. */
#define MAPPING_ID_FILE " device:%" PRIu64 " inode:%" PRIu64

/* An entry is the same as one in a baseline if these are. */
struct entry_id {
	char *text;	 /* the baseline file's `id` */
	uint64_t device; /* of an fd's file; 0 if it is unknown or was not recorded */
	pid_t target;	 /* a pidfd's process, or 0 */
};

struct proc_entry {
	struct resource resource; /* with nothing of its holder in it */
	struct entry_id id;
	struct mapping_id file; /* of a mapping; of an fd, only `inode` */
};

struct proc_entries {
	VEC(struct proc_entry) list;
	struct string_pool strings;
};

/* Takes over the text of the id. */
static inline void entries_add(struct proc_entries *entries, struct proc_entry entry)
{
	resource_intern(&entry.resource, &entries->strings);
	*vec_push(&entries->list) = entry;
}

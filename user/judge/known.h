/* A file of known leaks: on each line a count and a key, as leak_key.h describes it. */
#pragma once

#include <stdatomic.h>

#include "judge/leak_key.h"

#define KNOWN_BYTES_MAX (1 << 20)
#define KNOWN_ENTRIES_MAX 10000
#define ANY_COUNT SIZE_MAX /* written `*` */

struct known_entry {
	char *key;
	size_t count;
	atomic_bool seen; /* some check has met it */
};

/* Any thread may use it. Only `seen` changes. */
struct known {
	atomic_uint references;
	char *name, *text;
	VEC(struct known_entry) entries; /* sorted by key */
	bool quick_for_leftovers; /* a few can be held against it on the loop that judges budgets */
};

/* A message starts "NAME:LINE: ". It quotes nothing, since root may have read the file. */
int known_parse(const char *name, const char *text, struct known **known);
/* Adds to the text of a file that arrives in parts, up to its limit. */
int known_append(char **text, size_t *length, const char *part);
/* Both take nullptr. */
struct known *known_hold(struct known *known);
void known_put(struct known *known);

/* As the file has it, without the line's end. The caller frees it. */
char *known_line(const char *key, size_t count);

/* How the leaks of one group stand with the file. */
struct standing {
	enum : unsigned char {
		STANDING_NEW,
		STANDING_KNOWN,
		/*
		 * Its origin is listed, but for other callers, which have not leaked in its
		 * process. What is made on first use belongs to whichever caller comes first.
		 */
		STANDING_MOVED,
	} is;
	const struct known_entry *entry; /* its own, even if that allows too few; or nullptr */
	/* For a listed origin: how much of it this group is, and how much a process may have. */
	size_t share, allowed;
};

/* Returns a standing for each group, in one block for the caller to free. Marks what it meets. */
struct standing *known_judge(struct known *known, const struct leak_groups *groups);
bool known_has_gauge(struct known *known, const char *key, uint64_t growth);

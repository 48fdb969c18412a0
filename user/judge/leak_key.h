/*
 * A leak's name in a file of known leaks. It has no line, address, pid or folder, so it is the same
 * in the next run, in another checkout and after an edit nearby:
 *
 *	PROGRAM | KIND | ORIGIN [| CALLER]	where the stack has a function of the project's
 *	PROGRAM [SCRIPT] | KIND [NAME]		where it has none
 */
#pragma once

#include "judge/resource.h"

#define KEY_SEPARATOR " | "

/* The leaks of one holder that have one key. */
struct leak_group {
	char *key;
	size_t origin_length; /* of the part of the key before the caller; 0 without an origin */
	uint32_t holder;      /* a pid, or 0 */
	/* Distinct lines of source, so that a loop's length does not matter; else the leaks. */
	size_t count;
	VEC(struct resource *) members;
};

struct leak_groups {
	VEC(struct leak_group) list;
	void *tree; /* finds a group, and the lines that it has */
	struct stack_origin *last;
	bool by_holder; /* set by the caller; otherwise all have the holder 0 */
};

/* Keeps the pointer in `members`, and does not use it again. Its stack must be named. */
void leak_groups_add(struct leak_groups *groups, struct resource *resource);
void leak_groups_free(struct leak_groups *groups);

/* The key of a gauge that grew in this span, or with nullptr under `check`. Free it. */
char *gauge_key(const char *span, const char *gauge);

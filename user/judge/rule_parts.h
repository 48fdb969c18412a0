/* A rule as rules.c parses it and rules_match.c applies it. */
#pragma once

#include "judge/rules.h"
#include "symbols/stack.h"

#define RULE_FOR_BOTH (RULE_FOR_LEAKS | RULE_FOR_PROCESSES)

struct subject {
	const struct resource *resource;
	const char *args;
};

typedef bool glob_fn(const char *pattern, const char *text);

/* A key looks at the subject, at each frame of its stack, or at both. */
struct key {
	const char *name;
	unsigned subjects;
	bool caller_only; /* of the frames, it looks only at caller_in() */
	bool (*test)(const struct key *key, const char *pattern, const struct subject *subject);
	size_t member; /* of struct resource, for test_text() */
	glob_fn *glob;
	bool (*test_frame)(const char *pattern, const struct frame *frame);
};

struct condition {
	const struct key *key;
	bool negated;
	VEC(char *) patterns; /* alternatives */
};

struct rule {
	_Atomic unsigned references;
	char *text;
	VEC(struct condition) conditions;
	unsigned most; /* resources that it matches in each process; 0 for any number */
};

/* The key of a condition that names none. */
extern const struct key rule_bare_word;

/* In any letter case; nullptr if there is no such key. */
const struct key *rule_key_find(const char *name, size_t length);
/* Empties the list's `by_stack`, which a new rule outdates. */
void rules_forget_stacks(struct rules *rules);

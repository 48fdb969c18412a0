/* Rules that pick out leaks (--ignore, and the built-in ones) or processes (--release). */
#pragma once

#include "base/memory.h"
#include "judge/resource.h"

/* A rule never changes, so lists on several threads can share it. */
struct rule;

struct rules {
	VEC(struct rule *) list;
	size_t conditions; /* of all of them */
	void *by_stack;	   /* a tree: which conditions the frames of a stack meet */
	size_t by_stack_bytes;
	void *uses; /* a tree: what the rules with `most` have matched in each process */
};

#define RULES_MAX 1000
#define RULE_LENGTH_MAX 1000

enum rule_subject {
	RULE_FOR_LEAKS = 1 << 0,
	RULE_FOR_PROCESSES = 1 << 1,
};

/* A rule is a bare word, or conditions that must all hold: "kind=socket exe=a|b path!=unix*". */
int rules_add(struct rules *rules, const char *text);
/* The same, but refuses a condition that could never hold for these subjects. */
int rules_add_for(struct rules *rules, const char *text, unsigned subjects);
/* Adds references to the rules of another list. */
void rules_include(struct rules *rules, const struct rules *other);
void rules_free(struct rules *rules);
/* The memory of the list, and of the rules that no other list shares. */
size_t rules_bytes(const struct rules *rules);

const char *rule_text(const struct rule *rule);

/*
 * Both give the text of the first rule that matches, or nullptr. While a resource's stack is not
 * named, no rule matches that depends on its frames. `args` has spaces between the arguments.
 */
const char *rules_match(struct rules *rules, const struct resource *resource);
const char *rules_match_process(const struct rules *rules, const char *comm, const char *exe,
				const char *args);
/* Counts towards each rule's `most` a resource that is not judged, since a baseline has it. */
void rules_count_old(struct rules *rules, const struct resource *resource);

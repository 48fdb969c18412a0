/* Rules that pick out leaks (--ignore, and the built-in ones) or processes (--release). */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/memory.h"
#include "bpf/budget_types.h"

struct rule;

struct rules {
	VEC(struct rule *) list;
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
void rules_free(struct rules *rules);

const char *rule_text(const struct rule *rule);

/*
 * The text of the first rule that matches, or NULL. `item` is an entry of the report's list of
 * that kind. For --release it is {comm, exe, args}, of the kind LEAK_PROCS; args is one
 * string with spaces between the arguments, or an array.
 */
const char *rules_match(const struct rules *rules, enum leak_kind kind, const json_t *item);

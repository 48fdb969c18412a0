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

int rules_add(struct rules *rules, const char *text);
void rules_free(struct rules *rules);

/*
 * The text of the first rule that matches, or NULL. `item` is an entry of the report's list of
 * that kind. For --release it is {comm, exe, args}, of the kind LEAK_PROCS.
 */
const char *rules_match(const struct rules *rules, enum leak_kind kind, const json_t *item);

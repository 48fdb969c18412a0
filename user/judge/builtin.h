/* What runtimes hold for life, as rules in the syntax of --ignore. */
#pragma once

#include "judge/rules.h"

struct builtin_rule {
	const char *what;
	const char *rule;
};

/* Ends with a row of NULLs. */
extern const struct builtin_rule builtin_rules[];

const struct rules *builtin_rules_parsed(void);

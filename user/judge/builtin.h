/* What runtimes hold for life, as rules in the syntax of --ignore. */
#pragma once

struct builtin_rule {
	const char *what;
	const char *rule;
};

/* Ends with a row of NULLs. */
extern const struct builtin_rule builtin_rules[];

/* The command line of a command that keeps no account, and so takes none of the usual options. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct flag {
	const char *name;
	const char *argument; /* as --help names it; NULL for a flag without a value */
	const char *help;
	char **value; /* set to the value, or for a bare flag to something not NULL */
};

#define FLAGS_HELP_SHOWN 0

/*
 * `flags` ends with a row without a name. Returns the index of the first operand, all of which it
 * moves to the end; FLAGS_HELP_SHOWN after --help; or a negative errno.
 */
int flags_parse(const struct flag *flags, int argc, char **argv, const char *usage,
		const char *examples);

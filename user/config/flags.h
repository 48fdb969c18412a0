/* The command line of every command, and its --help. */
#pragma once

#include "base/memory.h"

struct flag {
	const char *name;
	const char *argument; /* as --help names it: nullptr for none, "[=X]" or "" if optional */
	const char *help;     /* nullptr to leave it out of --help */
	char **value;	      /* for flags_parse(): the value, or for a bare flag not nullptr */
};

struct syntax {
	const struct flag *flags; /* ends with a row without a name */
	const char *usage, *examples;
	const char *notes;  /* after the options in --help, or nullptr */
	bool takes_command; /* options end at the first operand; otherwise operands move to the end
			     */
};

struct argument {
	const struct flag *flag;
	char *value;	       /* or nullptr */
	const char *next_word; /* or nullptr */
};

struct arguments {
	VEC(struct argument) list;
};

#define FLAGS_HELP_SHOWN 0

/*
 * Lists the options in their order; argv[0] is the command's name. Returns the index of the first
 * operand, FLAGS_HELP_SHOWN after --help, or a negative errno. The caller frees the list.
 */
int flags_read(const struct syntax *syntax, int argc, char **argv, struct arguments *arguments);

/* The same for flags that may each be given once, and are stored in their `value`. */
int flags_parse(const struct flag *flags, int argc, char **argv, const char *usage,
		const char *examples);

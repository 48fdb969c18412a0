/* The table of options and the types of their values. Only config/ includes this. */
#pragma once

#include "config/options.h"

struct option_row;

/* Where a value goes, and for which command. */
struct slot {
	const struct option_row *row;
	enum option_scope scope;
	void *field;
};

struct value_type {
	int (*parse)(const struct slot *slot, const char *text);
	/* Adds the text that parse() would turn into the same value. */
	void (*print)(const struct slot *slot, struct settings *out);
	void (*release)(void *field);
	bool optional; /* the bare option means "yes" */
	bool repeats;  /* each use adds to a list */
};

extern const struct value_type duration_value, size_value, count_value, id_value, capacity_value,
	scale_value, signal_value, flag_value, choice_value, text_value, texts_value, leaks_value,
	ignore_value, release_value;

enum option_trait {
	IN_POLICY = 1 << 0,   /* a repository's policy file and a client may set it */
	FROM_CLIENT = 1 << 1, /* a client may set it */
	MAY_BE_ZERO = 1 << 2,
	NEEDS_ROOT = 1 << 3, /* it is for whoever keeps the books, and the agent refuses it */
	INHERITED = 1 << 4, /* a span takes the run's, so naming the default differs from silence */
};

struct option_row {
	const char *name;
	const char *argument; /* for --help; for a choice, its words in the order of their values */
	const struct value_type *type; /* nullptr for --config, which sets nothing */
	size_t offset, size;
	unsigned scopes, traits;
	const char *help;
	const char *variable; /* of the environment */
};

/* Ends with a row that has no name. */
extern const struct option_row option_rows[];

const struct option_row *option_find(const char *name);
bool option_given(const struct options *options, const struct option_row *row);
/* Unlike options_set(), it neither checks the scope nor names the option in its message. */
int option_store(struct options *options, enum option_scope scope, const struct option_row *row,
		 const char *value);
/* Fails unless the command takes this option. */
int option_check_scope(const struct option_row *row, enum option_scope scope);
const char *scope_name(enum option_scope scope);

bool says_yes(const char *text);
unsigned default_leaks(enum option_scope scope);

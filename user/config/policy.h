/* Reading an INI file that someone else wrote. What its keys mean is up to the caller. */
#pragma once

#define POLICY_SIZE_MAX (1 << 20)

struct policy_entry {
	const char *section; /* without blanks around it; "" before the first */
	const char *key;     /* in lower case, with '-' for '_' */
	const char *value;   /* without quotes or a comment */
	int line;
	int section_line; /* tells two sections of one name apart */
};

/* Returns 0, or a negative errno from fail(). */
typedef int policy_handler(void *context, const struct policy_entry *entry);

/*
 * Calls `handler` for each key, up to the first error, whose message then starts "PATH:LINE: ".
 * Returns the number of keys, or a negative errno.
 */
int policy_read(const char *path, policy_handler *handler, void *context);

/* The text of a regular file of at most POLICY_SIZE_MAX. `what` names its role in messages. */
int text_file_load(const char *what, const char *path, char **text);

/* A report for a client has to fit in one message. */
#pragma once

#include <jansson.h>

/*
 * Returns it as JSON, for the caller to free. Past `most` bytes, its lists of leaks and spans lose
 * their ends and `unmeasured` says so; the verdict stays.
 */
char *report_abridged(json_t *report, size_t most);

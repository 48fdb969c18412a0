/* Functions return a negative errno and leave a sentence for whoever finally reports it. */
#pragma once

#include <errno.h>

enum exit_status {
	EXIT_CHECK_FAILED = 123,
	EXIT_OVER_BUDGET = 124,
	EXIT_OWN_ERROR = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

/* Records the message. failure() may be one of the arguments, to add context. */
void set_failure(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Records the message followed by strerror(errno), and returns errno. */
int set_errno_failure(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *failure(void);

static inline int negative_errno(int error)
{
	return error > 0 ? -error : -EIO;
}

#define fail(error, ...) (set_failure(__VA_ARGS__), negative_errno(error))
#define fail_errno(...) negative_errno(set_errno_failure(__VA_ARGS__))

/* Prints "bursar: MESSAGE" on stderr, with control characters escaped. */
void warn_user(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* What the library's files share. The version script keeps it out of sight. */
#pragma once

#include <sys/types.h>

#include "base/call.h"
#include "lib/bursar.h"

/* One connection. The program may close any fd and fork at any time, so its owner is kept. */
struct link {
	int fd;
	pid_t pid;
	ino_t inode;
	struct reply reply;
};

#define auto_link __attribute__((cleanup(link_close)))

/* Sets bursar_error(), and returns -error. */
int refuse(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* link_close() is safe after it, whether it failed or not. */
int link_open(struct link *link);
int link_call(struct link *link, const struct wire_line *request);
void link_close(struct link *link);

/* A number of the last reply; 0 if it has none. */
uint64_t link_number(const struct link *link, const char *key);

/* Leaves zero out. */
void add_amount(struct wire_line *request, const char *key, uint64_t amount, const char *unit);
void add_gauge(struct wire_line *request, const char *name, int64_t value, int64_t tolerance);
void add_gauges(struct wire_line *request, const struct bursar_gauge *gauges, size_t count);

/* Copies a caller's struct, older or newer than ours, or nullptr. */
int import_options(void *ours, size_t size, const void *theirs);
/* Checks the size of a caller's result, which may be nullptr, and empties it. */
int clear_result(struct bursar_result *result);
void fill_result(struct bursar_result *result, const struct link *link);

struct bursar_span {
	struct link link;
	const struct bursar_gauge *gauges;
	size_t gauge_count;
};

/* A span on the calling thread, or on a child for a `child` above 0. */
int span_begin(const char *name, const struct bursar_span_options *options, pid_t child,
	       struct bursar_span **span);
int span_end(struct bursar_span *span, int status, struct bursar_result *result);

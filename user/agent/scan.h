/* Finds, in /proc, the processes that are in no watch. */
#pragma once

#include "core/core.h"
#include "agent/facts.h"

#define SCAN_PERIOD (1000 * MILLISECOND)

struct scan;

/* The job of the watch that has a process, or nullptr. */
struct job *watch_around(struct core *core, pid_t pid);

/* `pidfd` is the process that `facts` are about. */
typedef void scan_fn(void *context, const struct facts *facts, int pidfd);

/* Starts at once, and looks again every SCAN_PERIOD. Returns nullptr with failure() set. */
struct scan *scan_new(struct core *core, scan_fn *found, void *context);
void scan_free(struct scan *scan);

/* Offers every process again, as if it were new. */
void scan_forget(struct scan *scan);

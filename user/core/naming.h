/* Stacks and executables go to the symbol helpers of the user who asks, by that user's workers. */
#pragma once

#include "base/worker.h"
#include "symbols/symbols.h"

struct core;

struct naming {
	void *stacks; /* a tree, by user and id */
	size_t stack_count;
};

void naming_free(struct naming *naming);

/*
 * A reference to a stack that the kernel has recorded, or nullptr. If it is not `named` yet, it
 * will be before any work that is added later to the user's WORK_REPORT queue.
 */
struct stack *core_stack(struct core *core, uid_t user, uint64_t id);

/* Calls `done` from the loop once the user's stacks so far are named, unless it is cancelled. */
static inline struct work *core_after_naming(uid_t user, work_fn *done, void *context)
{
	return work_start(WORK_REPORT, user, nullptr, done, context);
}

/* The executable with the largest scale among several; `path` is nullptr if all are plain. */
typedef void inspected_fn(void *context, struct instrumentation found, const char *path);

/* Calls `done` from the loop, unless inspection_cancel() comes first. That takes nullptr. */
struct inspection *core_inspect(struct core *core, uid_t user, const uint64_t *files, size_t count,
				inspected_fn *done, void *context);
void inspection_cancel(struct inspection *inspection);

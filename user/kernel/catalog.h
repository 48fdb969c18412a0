/* What the ids in the kernel's records stand for: files, cgroups and stacks. */
#pragma once

#include "kernel/engine.h"

/* A path from its components. The caller frees it. */
char *names_join(const char *bytes, size_t length, bool cut);

/* These are NULL or -1 for what is unknown, and last until the next engine_drain(). */
const char *catalog_cgroup(struct engine *engine, uint64_t id);
const char *catalog_file_path(struct engine *engine, uint64_t id);
int catalog_file_fd(struct engine *engine, uint64_t id);

/* A stack that we have a copy of. */
struct stack {
	uint64_t id;
	unsigned references;
	json_t *frames; /* for whoever unwinds it; freed with the stack */
	struct raw_stack raw;
};

/* A reference to a stack that was sent, or that the kernel still has; or NULL. */
struct stack *stack_get(struct engine *engine, uint64_t id);
void stack_put(struct stack *stack);

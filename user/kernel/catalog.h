/* What the ids in the kernel's records stand for: files, cgroups and stacks. */
#pragma once

#include "kernel/engine.h"
#include "kernel/locate.h"
#include "kernel/python_codes.h"

/* A path from its components. The caller frees it. */
char *names_join(const char *bytes, size_t length, bool cut);

/* These are nullptr for what is unknown, and last until the next engine_drain(). */
const char *catalog_cgroup(struct engine *engine, uint64_t id);
const char *catalog_file_path(struct engine *engine, uint64_t id);
const struct stack_event *catalog_stack(struct engine *engine, uint64_t id);

/* Each gives a new reference, or nullptr. */
struct mapped_file *catalog_file(struct engine *engine, uint64_t id);
struct known_code *catalog_python_code(struct engine *engine, uint64_t id);

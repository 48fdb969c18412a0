#include "judge/resource.h"

static_assert(LEAK_FDS == 1 << RESOURCE_FD && LEAK_THREADS == 1 << RESOURCE_THREAD &&
		      LEAK_PROCS == 1 << RESOURCE_PROC && LEAK_MAPS == 1 << RESOURCE_MAP &&
		      LEAK_SHM == 1 << RESOURCE_SHM && LEAK_HELD == (1 << HELD_KINDS) - 1 &&
		      LEAK_ALL == (1 << RESOURCE_KINDS) - 1,
	      "each kind has its bit");

const struct resource_class resource_classes[RESOURCE_KINDS] = {
	[RESOURCE_FD] = { "fds", "fd", "fd", "fd", "kind", HAS_CLOEXEC | HAS_PATH | HAS_PARENT_EXE,
			  false },
	[RESOURCE_THREAD] = { "threads", "thread", "thread", "tid", nullptr, 0, false },
	[RESOURCE_PROC] = { "procs", "proc", "process", nullptr, "state", HAS_PARENT_EXE, true },
	[RESOURCE_MAP] = { "maps", "map", "shared mapping", "bytes", nullptr, HAS_PATH, false },
	[RESOURCE_SHM] = { "shm", "shm", "shared object", "bytes", "kind", HAS_PATH, false },
};

const struct counter_class counter_classes[LEVEL_COUNT] = {
	[LEVEL_FDS] = { RESOURCE_FD, "opened", "opened", "bursar_watch_fds",
			"Open file descriptors." },
	[LEVEL_THREADS] = { RESOURCE_THREAD, "created", "started", "bursar_watch_threads",
			    "Live threads." },
	[LEVEL_PROCS] = { RESOURCE_PROC, "created", "started", "bursar_watch_processes",
			  "Live processes." },
};

void resource_intern(struct resource *resource, struct string_pool *pool)
{
	resource->type = string_pool_add(pool, resource->type);
	resource->comm = string_pool_add(pool, resource->comm);
	resource->script = string_pool_add(pool, resource->script);
	resource->exe = string_pool_add(pool, resource->exe);
	resource->parent_exe = string_pool_add(pool, resource->parent_exe);
	resource->path = string_pool_add(pool, resource->path);
}

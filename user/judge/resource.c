#include "judge/resource.h"

#include "base/intern.h"
#include "symbols/stack.h"

_Static_assert(LEAK_FDS == 1 << RESOURCE_FD && LEAK_THREADS == 1 << RESOURCE_THREAD &&
		       LEAK_PROCS == 1 << RESOURCE_PROC && LEAK_MAPS == 1 << RESOURCE_MAP &&
		       LEAK_ALL == (1 << RESOURCE_KINDS) - 1,
	       "each kind has its bit");

const struct resource_class resource_classes[RESOURCE_KINDS] = {
	[RESOURCE_FD] = { "fds", "fd", "fd", "fd", "kind", HAS_CLOEXEC | HAS_PATH | HAS_PARENT_EXE,
			  false, LEVEL_FDS },
	[RESOURCE_THREAD] = { "threads", "thread", "thread", "tid", NULL, 0, false, LEVEL_THREADS },
	[RESOURCE_PROC] = { "procs", "proc", "process", NULL, "state", HAS_PARENT_EXE, true,
			    LEVEL_PROCS },
	[RESOURCE_MAP] = { "maps", "map", "shared mapping", "bytes", NULL, HAS_PATH, false,
			   LEVEL_COUNT },
};

struct resource resource_copy(const struct resource *resource)
{
	struct resource copy = *resource;

	if (copy.hidden) {
		copy.comm = copy.exe = copy.parent_exe = copy.path = NULL;
		copy.stack = NULL;
		copy.pid = 0;
		copy.number = copy.kind == RESOURCE_THREAD ? 0 : copy.number;
	}
	copy.type = intern(copy.type);
	copy.comm = intern(copy.comm);
	copy.exe = intern(copy.exe);
	copy.parent_exe = intern(copy.parent_exe);
	copy.path = intern(copy.path);
	stack_hold(copy.stack);
	return copy;
}

void resource_put(const struct resource *resource)
{
	intern_put(resource->type);
	intern_put(resource->comm);
	intern_put(resource->exe);
	intern_put(resource->parent_exe);
	intern_put(resource->path);
	stack_put(resource->stack);
}

/*
 * Pipes and helper processes that a runtime makes on first use and keeps for life. A rule knows
 * them by their stacks. `check` has none, and looks at where they lead.
 */
#pragma once

#include "leaks/snapshot.h"

struct runtime_own {
	VEC(uint64_t) pipes; /* inodes */
	VEC(pid_t) helpers;
};

struct runtime_own runtime_own_find(const struct snapshot *snapshot, pid_t pid);
bool runtime_owns(const struct runtime_own *own, const struct proc_entry *entry);
void runtime_own_free(struct runtime_own *own);

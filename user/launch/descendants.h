/* Signalling our own descendants by /proc alone, for when the kernel's books are gone. */
#pragma once

#include <sys/types.h>

#include "base/memory.h"

#define ALL_GROUPS (-1)

/* The caller's process group as /proc numbers it, which may be an outer namespace's way. */
pid_t group_in_procfs(void);

struct spared {
	VEC(int) folders; /* in /proc */
};

void spared_add(struct spared *spared, pid_t pid);

/*
 * Signals those in the process group, or all, but none that is spared or below a spared one.
 * Returns how many it did, zombies included.
 */
unsigned descendants_signal(int signal, pid_t group, const struct spared *spared);

/* Kills all that are not spared. The caller is their subreaper, and `reap` must not block. */
void descendants_kill(const struct spared *spared, void (*reap)(void *context), void *context);

/* Killing our own descendants by /proc alone, for when the kernel's books are gone. */
#pragma once

#include "base/process.h"

/*
 * Kills all but the `spared` (or nullptr) and those below them. The caller is their subreaper, and
 * `reap` must not block. Returns how many survive, such as those that we may not signal.
 */
unsigned descendants_kill(const struct proc_list *spared, void (*reap)(void *context),
			  void *context);
void warn_of_survivors(unsigned count);

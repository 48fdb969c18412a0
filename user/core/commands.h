/* The report's `commands`: totals over all processes of one name. */
#pragma once

#include "core/core.h"

struct commands {
	VEC(struct command_total) list; /* sorted by name */
};

/* Past a bound, a process with a new name is left to the last entry of commands_report(). */
void commands_add(struct commands *commands, const struct proc *proc);
/* Sorts them by CPU time, and adds an entry for what `all` has beyond them. It empties the list. */
void commands_report(struct commands *commands, struct command_total all, struct report *report);

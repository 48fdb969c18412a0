#pragma once

#include "kernel/accounts.h"

/* How many live processes a sweep has found. */
struct sweep {
	unsigned signalled;
	unsigned others;  /* that the account's owner may not signal, and that were left alone */
	unsigned refused; /* that we could not signal, as when a security module forbids it */
	int error;	  /* of the first of those */
	struct proc first_refused;
};

/*
 * Sends a signal to each live member that is not spared and that the account's owner could signal.
 * Any but KILL goes only once to a process, and only to those from before account.signalled_from.
 * KILL also goes to the processes for which there was no room.
 */
struct sweep members_signal(struct engine *engine, uint32_t account, int signal);
/* Any signal to one process, each time, if the account's owner could signal it. */
void member_signal(struct engine *engine, uint32_t account, const struct proc *proc, int signal);

/*
 * Starts the command below a guardian: a second process, the tree's subreaper, which holds nothing
 * of BPF's and ends the tree if bursar dies under a budget.
 */
#pragma once

#include <event2/event.h>

#include "config/options.h"

struct launch;

/*
 * Forks the guardian and the command, which waits. Call it before anything is loaded and before any
 * signal is handled, so that the command inherits what bursar did. `address` is the socket at
 * which members will find the run.
 */
int launch_prepare(struct launch **launch, char **argv, const struct options *options,
		   const char *address);
pid_t launch_command(const struct launch *launch);

struct launch_listener {
	/* With the status as a shell gives it: 126 or 127 if the exec failed. */
	void (*ended)(void *context, int status);
	/* bursar got HUP, INT, QUIT or TERM, and so does the command. */
	void (*interrupted)(void *context, int signal);
	/* The guardian has died, so nothing would end the tree if bursar died too. */
	void (*unguarded)(void *context);
	void *context;
};

/* Lets the command exec, with `socket` as its BURSAR_SOCKET. */
void launch_go(struct launch *launch, struct event_base *base, const char *socket,
	       const struct launch_listener *listener);

/* Whether the guardian kills the tree if bursar dies. It starts as --enforce kill with a budget. */
void launch_guard(struct launch *launch, bool guard);
/* The guardian leaves that process and its descendants alone. */
void launch_spare(struct launch *launch, pid_t pid);
/* Has the guardian kill all descendants, as if bursar had died. Returns how many survive. */
unsigned launch_kill(struct launch *launch);

/* Dismisses the guardian. A command that never got to exec ends too. */
void launch_free(struct launch *launch);

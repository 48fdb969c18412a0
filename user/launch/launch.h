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
 * signal is handled, so that the command inherits what bursar did.
 */
int launch_prepare(struct launch **launch, char **argv, const struct options *options);
pid_t launch_command(const struct launch *launch);

struct launch_listener {
	/* With the status as a shell gives it: 126 or 127 if the exec failed. */
	void (*ended)(void *context, int status);
	/* bursar got a signal, which has been passed on. */
	void (*interrupted)(void *context, int signal);
	/* The guardian has died, and with it the promise that no budget lapses. */
	void (*unguarded)(void *context);
	void *context;
};

/* Lets the command exec, with `socket` (or NULL) as its BURSAR_SOCKET. */
int launch_go(struct launch *launch, struct event_base *base, const char *socket,
	      const struct launch_listener *listener);

/* Whether the guardian kills the tree if bursar dies. It starts as --enforce kill with a budget. */
void launch_guard(struct launch *launch, bool guard);
/* The guardian leaves that process and its descendants alone. */
void launch_spare(struct launch *launch, pid_t pid);
/* Kills all descendants without the kernel's books, as if bursar had died, and waits for it. */
void launch_kill(struct launch *launch);

/* Dismisses the guardian. A command that never got to exec ends too. */
void launch_free(struct launch *launch);

/*
 * Makes bursar stand in for its command towards signals and job control. The two share a process
 * group, so only a signal that was sent to bursar alone is passed on.
 */
#pragma once

#include <event2/event.h>
#include <signal.h>

/* The signal state that bursar was started with, which the command is to get. */
struct inherited {
	sigset_t mask;
	struct sigaction on_child;
};

/* Blocks all signals for good. Call it before the fork, and relay_restore() before the exec. */
struct inherited relay_block_signals(void);
void relay_restore(const struct inherited *inherited);
/* Once the command has ended: HUP, INT, QUIT and TERM act on bursar itself again. */
void relay_allow_interrupts(void);

struct relay;

/* `command` must not have been reaped. `guardian` is its parent, or 0 if we are. */
int relay_new(struct relay **relay, pid_t command, pid_t guardian);
void relay_free(struct relay *relay);

/* `notify` gets SIGCHLD for our own children, and HUP, INT, QUIT or TERM unless it is ignored. */
void relay_start(struct relay *relay, struct event_base *base,
		 void (*notify)(void *context, int signal), void *context);

/* With a status of wait(2): the command has stopped or ended. bursar may stop along with it. */
void relay_command_changed(struct relay *relay, int status);

/*
 * Call last. If `exit_status` stands for the signal that ended an interrupted command, bursar dies
 * of that signal too, since only then does a shell break off its loop or script.
 */
void relay_end_as_command(int exit_status);

enum job_control {
	NO_JOB_CONTROL, /* no terminal, or no shell that could resume our process group */
	PART_OF_JOB,	/* our parent is in our process group, as a script is */
	WHOLE_JOB,	/* our parent is the shell, which is told when we stop */
};

enum job_control job_control(void);

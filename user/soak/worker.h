/* The process under soak, and the commands that drive it. */
#pragma once

#include <signal.h>
#include <stdint.h>
#include <stdio.h>

#include "base/wire.h"

struct worker {
	pid_t pid;
	int pidfd, proc_dir;
	bool ours;    /* we started it, in a process group of its own, and will end it */
	int line_out; /* its stdin and stdout, if it takes lines */
	int line_in;
	int signals; /* a signalfd for the signals that end a soak */
	int interrupted;
	int status; /* once worker_stop() has reaped it; 126 or 127 if it never ran */
	sigset_t mask;
	uint64_t timeout_ns;
	size_t held;
	char answer[WIRE_REQUEST_MAX];
};

/* Returns nullptr with failure() set. From here on, signals are only noted in `interrupted`. */
struct worker *worker_new(uint64_t timeout_ns);
int worker_start(struct worker *worker, char **argv, bool takes_lines);
int worker_adopt(struct worker *worker, pid_t pid);
/* Ends it and its process group, if it is ours. */
void worker_stop(struct worker *worker);
void worker_free(struct worker *worker);

/* These fail with -EINTR for a signal, -ESRCH if the worker has ended, and on the timeout. */

int worker_pause(struct worker *worker, uint64_t ns);
/* Sends a line and reads one back, which lasts until the next call. */
int worker_ask(struct worker *worker, const char *line, char **answer);
/* Runs a shell command. -ECHILD if it failed. What it prints is dropped, or kept like an answer. */
int worker_run(struct worker *worker, const char *command, char **output);

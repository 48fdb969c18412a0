/* The privileged half of `run`: the books of a command that waits to exec, and its spans. */
#pragma once

#include "cli/accounting.h"

struct run {
	struct accounting accounting; /* first, since `released` gets it as its context */
	struct server *server;
	struct spans *spans;
};

int run_open(struct run *run, const char *name, pid_t command, const char *address,
	     void (*released)(void *context, pid_t pid));
/* Until the job is done. Returns whether a budget's kill missed processes that had no slot. */
bool run_wait(struct run *run);
void run_free(struct run *run);

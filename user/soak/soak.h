/* `bursar soak`: drives a worker through its scenarios, and fills a report. */
#pragma once

#include "base/memory.h"
#include "report/report.h"
#include "soak/trial.h"

/* NAME=TEXT from the command line. */
struct named {
	char *name;
	const char *text;
	bool is_line; /* for the worker's stdin, not for a shell */
};

struct named_list {
	VEC(struct named) list;
};

struct soak {
	struct soak_plan plan;
	struct named_list scenarios; /* none: the command runs its own loops, through libbursar */
	struct named_list gauges;
	const char *only, *ready;
	uint64_t timeout_ns;
	pid_t pid;
	char **command;
	bool quiet, no_probes;
};

/* Returns bursar's exit status or a negative errno. There is a report if the worker ran. */
int soak_run(const struct soak *soak, struct report **report);

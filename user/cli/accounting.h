/* What `run` and `attach` share: a load of their own, one job, and its report. */
#pragma once

#include "core/job.h"
#include "view/outputs.h"

struct accounting {
	struct options options;
	struct outputs *outputs;
	struct core *core;
	struct job *job;
};

/*
 * Loads the programs and starts the job, whose end stops the loop. Of `setup` it needs the kind and
 * the name; a `released` callback gets the accounting as its context.
 */
int accounting_start(struct accounting *accounting, const struct job_setup *setup);
int accounting_follow_cgroups(struct accounting *accounting);
/* Stops the job and writes the outputs. Returns bursar's exit status, or a negative errno. */
int accounting_report(struct accounting *accounting);
void accounting_free(struct accounting *accounting);

/* What a report calls the command. The caller frees it. */
char *command_name(const struct options *options, char **argv);

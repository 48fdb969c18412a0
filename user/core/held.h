/* What a leftover holds that will hurt whatever runs next. */
#pragma once

#include "report/report.h"

/* The links, as in /proc/PID/fd, of the job's stdout and stderr if someone waits for their end. */
struct job_output {
	char links[2][32];
};

struct job_output job_output_of(pid_t command);
/* Adds "tcp 127.0.0.1:80 (listening)", "a lock on /a/b" and "the job's stdout". */
void list_held(pid_t pid, const struct job_output *output, struct sentences *held);

/* The operator's budgets are those of a job around the client's. The client's report shows both. */
#pragma once

#include "core/job.h"

/*
 * Lowers the limits that a stopped job reports to those of `above`, and gives it the breach of
 * that job, if any, unless its own budget killed first. `options` are the job's own.
 */
void job_report_operator_budgets(struct job *job, struct options *options, struct job *above);
/* Whether the breach in its report came from there. */
bool job_exceeded_by_operator(const struct job *job);

#include "core/operator.h"

#include "core/internal.h"

/* To the job itself, a kill from above looks like any other signal. */
static void take_breach(struct job *job, struct options *options, struct job *above)
{
	struct budgets *own = &job->budgets, *theirs = &above->budgets;

	own->by_operator = true;
	own->exceeded = theirs->exceeded;
	own->breach = theirs->breach;
	own->limit[own->exceeded] = theirs->limit[own->exceeded];
	stack_put(own->breach_stack);
	own->breach_stack = take(theirs->breach_stack);
	text_free(own->file.path);
	own->file = theirs->file;
	theirs->file.path = nullptr;
	own->files_bytes = theirs->files_bytes;
	hang_free(&own->hang);
	own->hang = theirs->hang;
	theirs->hang = (struct hang){};
	options->report_only = above->setup.options->report_only;
}

void job_report_operator_budgets(struct job *job, struct options *options, struct job *above)
{
	const bool kills = !above->setup.options->report_only;
	uint64_t *limits = job->budgets.limit;

	/* The kernel may have recorded a breach that the loop has yet to look at. */
	if (job_exceeded(above) && !above->budgets.exceeded) {
		struct books books = job_books(above);

		budgets_step(above, &books);
	}
	for (int budget = 0; budget < BUDGET_COUNT && kills; budget++)
		if (above->budgets.limit[budget])
			limits[budget] =
				MIN(limits[budget] ?: UINT64_MAX, above->budgets.limit[budget]);
	if (above->budgets.exceeded && (!job->budgets.exceeded || (kills && options->report_only)))
		take_breach(job, options, above);
	memory_note_lost_files(job, above);
}

bool job_exceeded_by_operator(const struct job *job)
{
	return job->budgets.by_operator;
}

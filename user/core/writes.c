/*
 * --max-write. The kernel judges a writer as it writes. This judges what no hook has seen, such as
 * the direct I/O of io_uring's workers, and what was booked only when a task ended.
 */
#include <string.h>

#include "core/internal.h"
#include "kernel/catalog.h"
#include "kernel/counters.h"

constexpr uint64_t POLL_PERIOD = 50 * MILLISECOND;

struct breach_file breach_file_new(const struct names *names, uint64_t bytes)
{
	auto_free char *path = names_join(names->bytes, names->length, names->cut);

	/* A memfd is in no folder. */
	return (struct breach_file){
		.path = names->length ? text_copy(path + !strncmp(path, "/memfd:", 7)) : nullptr,
		.bytes = bytes,
	};
}

void writes_note_file(struct job *job, const struct file_event *event)
{
	if (event->head.account == job->account && !job->budgets.file.path)
		job->budgets.file = breach_file_new(&event->names, event->size);
}

static bool is_over(struct job *job)
{
	uint64_t limit = job->budgets.limit[BUDGET_WRITE];

	if (!limit || job_status(job).exceeded)
		return false;
	members_count(job->core->engine, job->account);
	return job_status(job).written_bytes > limit;
}

void writes_judge(struct job *job)
{
	if (is_over(job))
		budgets_exceed(job, BUDGET_WRITE, job_status(job).written_bytes);
}

/* A write that is under way will be judged with its stack and its file, so it gets one period. */
uint64_t writes_step(struct job *job, uint64_t now)
{
	struct budgets *budgets = &job->budgets;

	if (!budgets->limit[BUDGET_WRITE])
		return NEVER;
	if (now >= budgets->writes_due) {
		budgets->writes_due = now + POLL_PERIOD;
		if (budgets->writes_were_over)
			writes_judge(job);
		else
			budgets->writes_were_over = is_over(job);
	}
	return budgets->writes_due;
}

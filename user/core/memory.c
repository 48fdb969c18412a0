/* --max-rss. The kernel's sum counts a shared page once a process, so it is only an alarm. */
#include "base/procfs.h"
#include "core/internal.h"

#define PAUSE_LEAST (10 * MILLISECOND)
#define COST_SHARE 10 /* looking takes at most one part in this many of our time */

struct footprint {
	uint64_t bytes; /* at least */
	bool exact;
};

static uint64_t bytes_of(int64_t pages)
{
	return MAX(pages, 0) * sysconf(_SC_PAGESIZE);
}

/* -1 where we may not look. */
static int64_t proportional_bytes(pid_t pid)
{
	auto_close int dir = procfs_open(pid);
	auto_free char *rollup = dir < 0 ? NULL : procfs_read(dir, "smaps_rollup", NULL);

	return rollup ? 1024 * MAX(procfs_field(rollup, "Pss:"), 0) : -1;
}

/* Anonymous memory is shared only with forks, so what a process has after an exec is its own. */
static struct footprint measure(struct job *job)
{
	struct footprint footprint = { .exact = true };
	struct engine *engine = job->core->engine;
	uint64_t largest = 0;

	for_each_proc(proc, engine) {
		if (!proc_is_member(engine, proc, job->account) || !proc->rss_pages)
			continue;

		int64_t bytes = proportional_bytes((pid_t)proc->pid);

		if (bytes < 0 && !(proc->flags & PROC_ENDED)) {
			footprint.exact &= errno != EACCES && errno != EPERM;
			largest = MAX(largest, bytes_of(proc->anon_pages));
			bytes = proc->flags & PROC_EXECED ? (int64_t)bytes_of(proc->anon_pages) : 0;
		}
		footprint.bytes += MAX(bytes, 0);
	}
	footprint.bytes = MAX(footprint.bytes, largest);
	return footprint;
}

void memory_note_finished(struct job *job, const struct proc *proc)
{
	uint64_t limit = job->budgets.limit[BUDGET_RSS];

	if (limit && bytes_of(proc->anon_pages) > limit) {
		job->budgets.memory_seen = bytes_of(proc->anon_pages);
		job_nudge(job);
	}
}

void job_limit_growth(struct job *job, const struct proc *proc, uint64_t bytes)
{
	struct account *account = live_account(job);
	double scaled = (double)bytes * job_scale(job);

	job->budgets.growth = scaled < 0x1p62 ? (uint64_t)scaled : 1ULL << 62;
	job->budgets.growing = proc;
	account->growth.from_pages = proc->rss_pages;
	account->growth.limit = (int64_t)job->budgets.growth;
	account->growth.proc = proc->serial;
}

/* The kernel judges on its ticks; this is for what has come since the last. */
static void judge_growth(struct job *job)
{
	const struct growth_limit *growth = &live_account(job)->growth;
	const struct proc *proc = job->budgets.growing;

	if (proc && proc->serial == growth->proc &&
	    bytes_of(proc->rss_pages - growth->from_pages) > job->budgets.growth)
		budgets_exceed(job, BUDGET_RSS, bytes_of(proc->rss_pages - growth->from_pages));
}

uint64_t memory_step(struct job *job, const struct books *books)
{
	struct budgets *budgets = &job->budgets;
	uint64_t limit = budgets->limit[BUDGET_RSS];

	judge_growth(job);
	if (!limit)
		return NEVER;
	if (budgets->memory_seen)
		budgets_exceed(job, BUDGET_RSS, budgets->memory_seen);
	if (books->rss_bytes <= limit) {
		live_account(job)->rss_alarm = MAX((int64_t)limit / sysconf(_SC_PAGESIZE), 1);
		return books->now + SECOND;
	}
	if (books->now < budgets->memory_due)
		return budgets->memory_due;

	/* A sharer that exits during the sum leaves its share to those that are read after it. */
	struct footprint footprint = measure(job);

	if (footprint.bytes > limit && books->levels[LEVEL_PROCS].live > 1)
		footprint = measure(job);
	if (footprint.bytes > limit)
		budgets_exceed(job, BUDGET_RSS, footprint.bytes);
	budgets->memory_unsure |= !footprint.exact;

	/* Copying a shared page changes no count, and rings no alarm. */
	uint64_t now = now_ns();

	budgets->memory_due = now + MAX(PAUSE_LEAST, COST_SHARE * (now - books->now));
	return budgets->memory_due;
}

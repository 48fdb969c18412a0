/* Ending an account's members. The kernel signals those that run; sweeps find the sleepers. */
#include <signal.h>
#include <string.h>

#include "core/internal.h"

#define PAUSE_LEAST (200 * MICROSECOND)
#define PAUSE_MOST (50 * MILLISECOND)
#define TIMEOUT (10 * SECOND)
#define REFUSED_TIMEOUT (250 * MILLISECOND)

void kill_begin(struct job *job, uint32_t slot)
{
	const struct options *options = job->setup.options;

	if (job->killing.account == slot || job->killing.account == job->account)
		return;
	account_begin_kill(job->core->engine, slot, options->grace_ns ? options->signal : SIGKILL,
			   options->grace_ns);
	if (!job->dumping.give_up)
		account_thaw(job->core->engine, slot);
	job->killing =
		(struct killing){ .account = slot, .fewest = UINT_MAX, .pause_ns = PAUSE_LEAST };
	kill_step(job);
	job_nudge(job);
}

/* Changes whenever a process is born to the account, with or without room for it. */
static uint64_t births(const struct books *books)
{
	return books->levels[LEVEL_PROCS].made + books->lost[LOST_TASKS];
}

static void report_survivors(struct job *job, const struct sweep *sweep)
{
	if (!sweep->signalled && !sweep->refused && !sweep->others)
		return;

	const struct proc *first = &sweep->first_refused;
	auto_free char *name =
		may_see(job->setup.owner, first->uid)
			? format_string("%.*s (%u)", COMM_SIZE, first->comm, first->pid)
			: format_string("a process");
	auto_free char *more =
		sweep->refused > 1 ? format_string(" and %u more", sweep->refused - 1) : nullptr;

	if (sweep->signalled)
		job_unmeasured(job, true, "%u processes were still there 10 s after KILL",
			       sweep->signalled);
	if (sweep->refused)
		job_unmeasured(job, true,
			       "%s%s could not be killed and survived: %s. Look for a security "
			       "module, such as AppArmor, that forbids bursar to send signals",
			       name, more ?: "", strerror(sweep->error));
	if (sweep->others)
		job_unmeasured(
			job, false,
			"%u of the job's processes survived, because they are another user's",
			sweep->others);
	vec_foreach(leftover, &job->report->leftovers) {
		struct proc proc = proc_by_pid(job->core->engine, (pid_t)leftover->name.pid);

		if (proc_is_member(job->core->engine, &proc, job->tree))
			leftover->text = "kept";
	}
	job->killing.gave_up = sweep->signalled || sweep->refused;
}

uint64_t kill_step(struct job *job)
{
	struct killing *killing = &job->killing;
	struct engine *engine = job->core->engine;
	struct account_status status = account_status(engine, killing->account);

	if (killing->over || job->dumping.give_up)
		return NEVER;

	struct books before = account_books(engine, killing->account);
	uint64_t now = before.now, kill_at = status.kill_at;
	bool in_grace = now < kill_at;
	struct sweep sweep =
		members_signal(engine, killing->account, in_grace ? status.first_signal : SIGKILL);
	struct books after = account_books(engine, killing->account);
	unsigned left = sweep.signalled;

	/* The kernel's own KILL is never refused, and comes when the process runs. */
	if (after.state >= STATE_WAITING || now < kill_at + REFUSED_TIMEOUT)
		left += sweep.refused;
	/* A member that forked during the sweep may have put its child in a slot already passed. */
	killing->over = !left && (births(&before) == births(&after) || now > kill_at + TIMEOUT);
	if (in_grace || left < killing->fewest) {
		killing->fewest = in_grace ? UINT_MAX : left;
		killing->progress_at = now;
	} else if (left && now - killing->progress_at > TIMEOUT) {
		killing->over = true;
	}
	if (killing->over) {
		report_survivors(job, &sweep);
		return NEVER;
	}
	killing->pause_ns = MIN(2 * killing->pause_ns, PAUSE_MOST);
	return in_grace ? MIN(now + killing->pause_ns, kill_at) : now + killing->pause_ns;
}

/* Ending an account's members. The kernel signals those that run; sweeps find the sleepers. */
#include <signal.h>

#include "core/internal.h"

#define PAUSE_LEAST (200 * MICROSECOND)
#define PAUSE_MOST (50 * MILLISECOND)
#define TIMEOUT (10 * SECOND)

void kill_begin(struct job *job, uint32_t slot)
{
	const struct options *options = job->setup.options;
	struct account *account = account_at(job->core->engine, slot);
	uint64_t now = now_ns();

	if (job->killing.account == slot || job->killing.account == job->account)
		return;
	if (!account->kill_at) {
		account->first_signal = options->grace_ns ? options->signal : SIGKILL;
		account->signalled_from = now;
		__atomic_store_n(&account->kill_at, now + options->grace_ns, __ATOMIC_RELEASE);
	}
	job->killing =
		(struct killing){ .account = slot, .fewest = UINT_MAX, .pause_ns = PAUSE_LEAST };
	kill_step(job);
	job_nudge(job);
}

uint64_t kill_step(struct job *job)
{
	struct killing *killing = &job->killing;
	struct engine *engine = job->core->engine;
	const struct account *account = account_at(engine, killing->account);
	uint64_t now = now_ns(), made = tally_made(account->levels[LEVEL_PROCS].tally);
	bool in_grace = now < account->kill_at;

	if (killing->over)
		return NEVER;

	unsigned left = members_signal(engine, killing->account,
				       in_grace ? (int)account->first_signal : SIGKILL);

	/* A member that forked during the sweep may have put its child in a slot already passed. */
	killing->over = !left && (made == tally_made(account->levels[LEVEL_PROCS].tally) ||
				  now > account->kill_at + TIMEOUT);
	if (in_grace || left < killing->fewest) {
		killing->fewest = in_grace ? UINT_MAX : left;
		killing->progress_at = now;
	} else if (left && now - killing->progress_at > TIMEOUT) {
		job_unmeasured(job, true, "%u processes were still there 10 s after KILL", left);
		killing->over = killing->gave_up = true;
	}
	if (killing->over)
		return NEVER;
	killing->pause_ns = MIN(2 * killing->pause_ns, PAUSE_MOST);
	return in_grace ? MIN(now + killing->pause_ns, account->kill_at) : now + killing->pause_ns;
}

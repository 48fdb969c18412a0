/*
 * How much of the settle time to give back. Any thread of the process may be the one that tears
 * down, so from each look to the next it is the wait of the one that waited most.
 */
#include <sys/param.h>

#include "base/clock.h"
#include "spans/internal.h"

static uint64_t wait_so_far(const volatile struct thread *thread, uint64_t now)
{
	uint64_t total = thread->wait_ns, since = thread->since;

	return thread->state == STATE_WAITING && now > since ? total + now - since : total;
}

uint64_t settle_credit_update(struct span *span)
{
	struct engine *engine = span->host->core->engine;
	struct settle_credit *credit = &span->credit;
	uint64_t now = now_ns(), most = 0;

	for_each_thread(thread, engine) {
		size_t slot = thread - thread_at(engine, 0);

		if (proc_of(engine, thread) != span->proc &&
		    !account_within(engine, thread->account, overlap_head(span)->account))
			continue;
		while (credit->by_thread.count <= slot)
			vec_push(&credit->by_thread);

		uint64_t total = wait_so_far(thread, now), *seen = &credit->by_thread.items[slot];

		if (thread->origin.time > credit->at)
			*seen = 0;
		most = MAX(most, total - MIN(total, *seen));
		*seen = total;
	}
	if (credit->at)
		credit->waited_ns += MIN(most, now - credit->at);
	credit->at = now;
	return credit->waited_ns;
}

/*
 * How much of the settle time to give back. Any thread of the process may be the one that tears
 * down, so from each look to the next it is the wait of the one that waited most.
 */
#include <sys/param.h>

#include "base/clock.h"
#include "spans/internal.h"

uint64_t thread_wait_so_far(const struct thread *thread, uint64_t now)
{
	uint64_t total = thread->wait_ns, since = thread->since;

	return thread->state == STATE_WAITING && now > since ? total + now - since : total;
}

/* How long the thread has waited since the last update. */
static uint64_t note_wait(struct settle_credit *credit, const struct thread *thread, uint64_t now)
{
	while (credit->by_thread.count <= thread->slot)
		vec_push(&credit->by_thread);

	uint64_t total = thread_wait_so_far(thread, now),
		 *seen = &credit->by_thread.items[thread->slot];
	uint64_t before = thread->origin.time > credit->at ? 0 : MIN(total, *seen);

	*seen = total;
	return total - before;
}

uint64_t settle_credit_update(struct span *span)
{
	struct engine *engine = span->scope->core->engine;
	struct settle_credit *credit = &span->credit;
	uint64_t now = now_ns(), most = 0, waited;

	for_each_thread_of(thread, engine, &span->proc)
		if ((waited = note_wait(credit, thread, now)) > most)
			most = waited;
	for_each_thread_in(thread, engine, span_tasks_account(overlap_head(span))) {
		struct proc proc = thread_proc(engine, thread);

		if (thread->proc != span->proc.slot &&
		    deferral_covers(span, proc_identity(&proc)) &&
		    (waited = note_wait(credit, thread, now)) > most)
			most = waited;
	}
	if (credit->at)
		credit->waited_ns += MIN(most, now - credit->at);
	credit->at = now;
	return credit->waited_ns;
}

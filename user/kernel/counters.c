#include "kernel/counters.h"

#include <sys/param.h>

#include "kernel/internal.h"
#include "kernel/members.h"

unsigned engine_counted(const struct engine *engine)
{
	unsigned counted = 1U << COUNTER_MINOR_FAULTS | 1U << COUNTER_MAJOR_FAULTS |
			   1U << COUNTER_RECLAIM_NS | 1U << COUNTER_SWAP_IN_NS |
			   1U << COUNTER_WRITE_THROTTLE_NS;

	if (engine->traits.counts_bytes)
		counted |= 1U << COUNTER_READ | 1U << COUNTER_WRITTEN;
	if (engine->traits.counts_storage)
		counted |= 1U << COUNTER_STORAGE_READ | 1U << COUNTER_STORAGE_WRITTEN;
	return counted;
}

void thread_count(struct engine *engine, const struct thread *thread)
{
	bool has_run = thread->state >= STATE_WAITING || thread->runtime != thread->counted_runtime;

	if (!has_run || thread->flags & THREAD_OUT_OF_PLAY)
		return;
	engine->threads[thread->slot].counted_runtime = thread->runtime;
	engine_run(engine, engine->bpf->progs.count_thread, &(uint64_t){ thread->slot }, 1);
}

void members_count(struct engine *engine, uint32_t account)
{
	for_each_thread_in(thread, engine, account)
		thread_count(engine, thread);
}

void counters_add(struct counters *sum, const struct counters *part)
{
	for (int counter = 0; counter < COUNTER_COUNT; counter++)
		sum->of[counter] += part->of[counter];
}

void counters_subtract(struct counters *sum, const struct counters *part)
{
	for (int counter = 0; counter < COUNTER_COUNT; counter++)
		sum->of[counter] -= MIN(sum->of[counter], part->of[counter]);
}

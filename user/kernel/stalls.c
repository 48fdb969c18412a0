#include "kernel/stalls.h"

#include "kernel/internal.h"

void account_set_stall_alarm(struct engine *engine, uint32_t slot, uint64_t total_ns)
{
	__atomic_store_n(&engine->accounts[slot].stalls.alarm_ns, total_ns, __ATOMIC_RELEASE);
}

uint64_t account_reclaim_target(const struct engine *engine, uint32_t slot)
{
	return engine->accounts[slot].stalls.target;
}

struct disk_evidence account_disk_evidence(const struct engine *engine, uint32_t slot)
{
	return engine->accounts[slot].stalls.disk;
}

bool survey_memory(struct engine *engine, uint64_t target, struct memory_survey *survey)
{
	engine->shared->survey = (struct memory_survey){ .bound.target = target };
	if (!engine_run(engine, engine->bpf->progs.survey_memory, nullptr, 0))
		return false;
	*survey = engine->shared->survey;
	/* The names of its cgroups are in the ring. */
	engine_drain(engine);
	return true;
}

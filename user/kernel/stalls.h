/* The kernel's evidence of why an account stalls. The sums are in its books. */
#pragma once

#include "kernel/accounts.h"

/* Its listener hears EVENT_STALLED, once, when stalls.total_ns passes that. */
void account_set_stall_alarm(struct engine *engine, uint32_t slot, uint64_t total_ns);

/* What most of its reclaim was for; 0 if there was none. */
uint64_t account_reclaim_target(const struct engine *engine, uint32_t slot);

struct disk_evidence account_disk_evidence(const struct engine *engine, uint32_t slot);

/* Who holds the memory under a reclaim target. Returns false if its cgroup is gone. */
bool survey_memory(struct engine *engine, uint64_t target, struct memory_survey *survey);

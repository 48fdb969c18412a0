/* Who an account's wait went to. */
#pragma once

#include "core/core.h"

/* What the hypervisor has taken from all CPUs since boot, or -1. */
int64_t steal_so_far(void);

/* The report's `starvation`, whose parts add up to `wait_ns`. `steal_ns` is -1 if unknown. */
struct starvation *starvation_report(struct engine *engine, uint32_t account, uint64_t wait_ns,
				     uid_t viewer, int64_t steal_ns);

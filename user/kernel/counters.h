/* Bytes, faults and the times that go with them: see bpf/counter_types.h. */
#pragma once

#include "kernel/engine.h"

/* A bit for each enum counter that is measured. The others are unknown, not zero. */
unsigned engine_counted(const struct engine *engine);

/* Brings the counters up to date with a live thread's own. */
void thread_count(struct engine *engine, const struct thread *thread);
/* The same for each member of an account, or for 0 of any. Sleepers cost next to nothing. */
void members_count(struct engine *engine, uint32_t account);

void counters_add(struct counters *sum, const struct counters *part);
/* Stops at zero. */
void counters_subtract(struct counters *sum, const struct counters *part);

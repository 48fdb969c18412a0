/* What the kernel side holds an account to, and what it does to the members at a breach. */
#pragma once

#include "kernel/accounts.h"

/* As in struct account. 0 is never, or no limit. */
struct account_limits {
	uint64_t cpu_ns, levels[LEVEL_COUNT];
	uint64_t stop_at, sample_from;
	enum budget stop_budget;
};

void account_set_limits(struct engine *engine, uint32_t slot, const struct account_limits *limits);
/* At a breach members get `signal`, and KILL after `grace_ns`. Until this is called, nothing. */
void account_set_signal(struct engine *engine, uint32_t slot, int signal, uint64_t grace_ns);
/* The same from now on, with no breach, unless it has begun already. */
void account_begin_kill(struct engine *engine, uint32_t slot, int signal, uint64_t grace_ns);
/* Returns whether this is the account's first breach. */
bool account_claim_breach(struct engine *engine, uint32_t slot, enum budget budget);
/* Takes away all limits, and stops the signals. */
void account_lift(struct engine *engine, uint32_t slot);

/* What the kernel side holds an account to, and what it does to the members at a breach. */
#pragma once

#include "kernel/accounts.h"

/* As in struct account. 0 is never, or no limit. */
struct account_limits {
	uint64_t cpu_ns, written_bytes, levels[LEVEL_COUNT];
	uint64_t stop_at, sample_from;
	enum budget stop_budget;
};

void account_set_limits(struct engine *engine, uint32_t slot, const struct account_limits *limits);
/* Call it before anything joins. A limit on all processes needs ACCOUNT_MEMORY. */
void account_limit_memory(struct engine *engine, uint32_t slot, struct memory_limit limit);
/* Asks for an EVENT_RSS_ALARM above that account.touched_bytes. Returns false if it is there now.
 */
bool account_set_memory_alarm(struct engine *engine, uint32_t slot, int64_t touched_bytes);
/* Returns -ESRCH if the process has ended, or has no memory of its own as yet. */
int proc_read_memory(struct engine *engine, const struct proc *proc, struct memory_use *use);
/* Lasts until the next call. */
const struct memory_files *account_memory_files(struct engine *engine, uint32_t slot);

/* At a breach members get `signal`, and KILL after `grace_ns`. Until this is called, nothing. */
void account_set_signal(struct engine *engine, uint32_t slot, int signal, uint64_t grace_ns);
/* The same from now on, with no breach, unless it has begun already. */
void account_begin_kill(struct engine *engine, uint32_t slot, int signal, uint64_t grace_ns);
/* Returns whether this is the account's first breach. */
bool account_claim_breach(struct engine *engine, uint32_t slot, enum budget budget);
/* A kill is to stop the members, until account_thaw(). Returns false if that comes too late. */
bool account_freeze_at_breach(struct engine *engine, uint32_t slot);
/* The grace of a kill that was held back starts now. */
void account_thaw(struct engine *engine, uint32_t slot);
/* Takes away all limits, and stops the signals. */
void account_lift(struct engine *engine, uint32_t slot);

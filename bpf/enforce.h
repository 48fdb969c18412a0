/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "books.h"

/*
 * Holds the current thread to one kind of budget in each of its accounts, and takes the evidence of
 * a breach. `budget` is BUDGET_CPU for all that is judged on a tick, or that of a level which has
 * just passed its limit, less `discount`.
 */
int judge(struct thread *thread, enum budget budget, __u32 discount, __u64 now);

/* For whoever has just set account.exceeded and breach.used. */
int record_breach(struct account *account, struct thread *thread, __u64 stack, __u64 now);

__u32 judge_memory_step(__u32 slot, struct thread *thread, __u64 now);

/* Apart from judge(), so that only the tick's programs have its code to verify. */
static __always_inline void judge_memory(struct thread *thread, __u64 now)
{
	walk_up(thread->account, judge_memory_step, thread, now);
}

/*
 * The same for fds at an exec, in one account; returns its parent. The new program has no stack to
 * record yet, and leaving that code out of the hook saves the verifier 2,000 instructions.
 */
__u32 judge_exec_step(__u32 slot, struct thread *thread, __u64 now);

/*
 * Signals the current thread if one of its accounts is being killed. If one is, or is near its CPU
 * limit, fine_timer_start() will start this CPU's timer.
 */
int signal_if_over(struct thread *thread, __u64 now);

static __always_inline bool may_signal(const struct account *account, struct task_struct *task)
{
	return account->owner == ANY_OWNER || task->real_cred->uid.val == account->owner ||
	       task->real_cred->suid.val == account->owner;
}

/* More than the longest tick: what a running member can use before it is next judged. */
#define NEAR_LIMIT_NS (12 * MILLISECOND)

/* Two more members than now run may be about to: the caller's, and one that it wakes. */
static __always_inline bool is_near_cpu_limit(const struct account *account)
{
	__u64 cpus = min((account->states >> STATES_RUNNING_SHIFT) + 2, settings.cpus);

	return account->cpu_limit && !account->exceeded &&
	       budgeted_cpu_ns(account) + (__s64)(cpus * NEAR_LIMIT_NS) > (__s64)account->cpu_limit;
}

/*
 * Called on the CPU of one of the account's members. No timer can be started when a member comes
 * back to a CPU, under the run-queue lock, so it runs on for a tick after the member has left.
 */
static __always_inline void want_fine_timer(const struct account *account, __u64 now)
{
	struct cpu *cpu = account->kill_at || is_near_cpu_limit(account) ? this_cpu() : nullptr;

	if (cpu)
		cpu->fine_until = now + NEAR_LIMIT_NS;
}

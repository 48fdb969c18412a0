// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* Budgets. Only the current task can be signalled from here; the loader sweeps up the sleepers. */
#include "enforce.h"
#include "ledger.h"
#include "memory.h"
#include "stacks.h"

static __always_inline void signal_current(const struct account *account, struct proc *proc,
					   __u64 now)
{
	if (proc->flags & PROC_SPARED || !may_signal(account, bpf_get_current_task_btf()))
		return;
	if (account->freezes || now >= account->kill_at) {
		__sync_fetch_and_or(&proc->flags, PROC_KILLED);
		bpf_send_signal(account->freezes ? SIGSTOP : SIGKILL);
		return;
	}
	/*
	 * What a signal handler starts in order to clean up is left alone until the grace is over.
	 */
	if (proc->origin.time > account->signalled_from ||
	    __sync_fetch_and_or(&proc->flags, PROC_SIGNALLED) & PROC_SIGNALLED)
		return;
	if (bpf_send_signal(account->first_signal))
		__sync_fetch_and_and(&proc->flags, ~PROC_SIGNALLED);
}

/* Returns the budget that is exceeded, if any, and in `used` how much was used. */
static __always_inline enum budget over_budget(const struct account *account, enum budget budget,
					       __u32 discount, __u64 now, __u64 *used)
{
	if (budget == BUDGET_CPU) {
		*used = budgeted_cpu_ns(account);
		if (account->cpu_limit && (__s64)*used > (__s64)account->cpu_limit)
			return BUDGET_CPU;
		*used = 0;
		return account->stop_at && now >= account->stop_at ? account->stop_budget
								   : BUDGET_NONE;
	}

	__u64 index = budget - BUDGET_FDS;

	barrier_var(index);
	if (index >= LEVEL_COUNT)
		return BUDGET_NONE;

	const struct level *level = &account->levels[index];

	*used = tally_live(level->tally) - discount;
	return level->limit && (__s64)*used > level->limit ? budget : BUDGET_NONE;
}

/* Returns whether this is the account's first breach. If so, call record_breach() next. */
__weak int begin_breach(struct account *account, enum budget budget, __u32 discount, __u64 now)
{
	__u64 used = 0;

	if (!account || account->exceeded)
		return false;

	enum budget over = over_budget(account, budget, discount, now, &used);

	/* A close whose event was skipped must not cause a kill. */
	if (settings.skips_fd_events && over == BUDGET_FDS) {
		used -= fds_closed_unseen(account->lineage[0]);
		if ((__s64)used <= account->levels[LEVEL_FDS].limit)
			return false;
	}
	if (!over || !compare_and_swap(&account->exceeded, BUDGET_NONE, over))
		return false;
	account->breach.used = used;
	return true;
}

/* Sets kill_at only after the stack is saved, so that no other CPU kills the task first. */
__weak int record_breach(struct account *account, struct thread *thread, __u64 stack, __u64 now)
{
	struct proc *proc = thread ? proc_at(thread->proc) : nullptr;

	if (!account || !proc)
		return 0;
	account->breach.pid = proc->pid;
	account->breach.tid = thread->tid;
	account->breach.uid = proc->uid;
	account->breach.invocation = proc->invocation;
	bpf_get_current_comm(account->breach.comm, COMM_SIZE);
	account->breach.stack = stack;
	stack_send(stack, now);
	account->signalled_from = now;
	if (account->first_signal)
		account->kill_at = now + account->grace_ns;
	store_release(&account->breach.at, now);
	wake_loader(EVENT_BREACH, account->lineage[0]);
	return 0;
}

__weak __u32 judge_step(__u32 slot, struct thread *thread, enum budget budget, __u32 discount,
			__u64 now)
{
	struct account *account = account_at(slot);
	struct proc *proc = thread ? proc_at(thread->proc) : nullptr;

	if (!account || !proc)
		return 0;
	if (begin_breach(account, budget, discount, now))
		record_breach(account, thread, stack_capture(thread), now);
	if (account->sample_from && now >= account->sample_from && !thread->sample &&
	    budget == BUDGET_CPU)
		stack_assign(&thread->sample, stack_capture(thread));
	return account->parent;
}

__weak int judge(struct thread *thread, enum budget budget, __u32 discount, __u64 now)
{
	if (thread)
		walk_up(thread->account, judge_step, thread, budget, discount, now);
	return 0;
}

__weak __u32 judge_memory_step(__u32 slot, struct thread *thread, __u64 now)
{
	struct account *account = account_at(slot);

	if (!account || !thread)
		return 0;
	if (account->memory_limit.bytes && begin_memory_breach(account, thread))
		record_breach(account, thread, stack_capture(thread), now);
	return account->parent;
}

__weak __u32 judge_exec_step(__u32 slot, struct thread *thread, __u64 now)
{
	struct account *account = account_at(slot);

	if (!account)
		return 0;
	if (begin_breach(account, BUDGET_FDS, 0, now))
		record_breach(account, thread, 0, now);
	return account->parent;
}

__weak __u32 signal_step(__u32 slot, struct proc *proc, __u64 now)
{
	struct account *account = account_at(slot);

	if (!account || !proc)
		return 0;
	want_fine_timer(account, now);
	if (account->kill_at)
		signal_current(account, proc, now);
	return account->parent;
}

__weak int signal_if_over(struct thread *thread, __u64 now)
{
	struct proc *proc = thread ? proc_at(thread->proc) : nullptr;

	if (proc)
		walk_up(thread->account, signal_step, proc, now);
	return 0;
}

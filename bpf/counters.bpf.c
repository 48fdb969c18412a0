// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
#include "counters.h"

__weak __u32 counter_step(__u32 slot, enum counter counter, __u64 amount)
{
	struct account *account = account_at(slot);
	__u64 index = counter;

	barrier_var(index);
	if (!account || index >= COUNTER_COUNT)
		return 0;
	atomic_add(&account->counters.of[index], amount);
	return account->parent;
}

__weak int counter_add(struct thread *thread, enum counter counter, __u64 amount)
{
	struct proc *proc = thread ? proc_at(thread->proc) : nullptr;
	__u64 index = counter;

	barrier_var(index);
	if (!proc || index >= COUNTER_COUNT)
		return 0;
	atomic_add(&proc->counters.of[index], amount);
	walk_up(thread->account, counter_step, counter, amount);
	return 0;
}

/* The loader may be booking the same thread. Whoever moves the mark posts the difference. */
__weak int counter_advance(struct thread *thread, enum counter counter, __u64 reading)
{
	__u64 index = counter;

	barrier_var(index);
	if (!thread || index >= TASK_COUNTERS)
		return 0;
	for (int tries = 0; tries < 2; tries++) {
		__u64 booked = *(volatile __u64 *)&thread->counted[index];

		if (reading <= booked)
			break;
		if (compare_and_swap(&thread->counted[index], booked, reading))
			return counter_add(thread, counter, reading - booked);
	}
	return 0;
}

__weak int counters_book(struct thread *thread)
{
	__u64 readings[TASK_COUNTERS];

	if (!thread)
		return 0;
	counters_read(AS(task_struct, thread->task), readings);
	for (int counter = 0; counter < TASK_COUNTERS; counter++)
		counter_advance(thread, counter, readings[counter]);
	return 0;
}

/* The argument is a thread's slot. RCU keeps a task that has yet to make its last switch. */
SEC("raw_tp")
int count_thread(const __u64 *slot)
{
	struct thread *thread = thread_at(*slot);

	if (thread && thread->task && !(thread->flags & THREAD_OUT_OF_PLAY))
		counters_book(thread);
	return 0;
}

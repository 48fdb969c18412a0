/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "scratch.h"

/* The id of the current thread's user stack, or 0. Whoever keeps it does so with stack_assign(). */
__u64 stack_capture(struct thread *thread);

/*
 * The two halves of that, between which the caller copies scratch->stack.bytes of another's stack.
 */
int stack_measure(struct scratch *scratch, __u64 mm, __u64 registers);
__u64 stack_digest(__u32 scratch_index, __u32 pid);

int stack_reference(__u64 stack, __s64 change);

/* Sends a stack to the loader, unless a call with this `time` or a later one has. */
int stack_send(__u64 stack, __u64 time);

static __always_inline void stack_assign(__u64 *place, __u64 stack)
{
	if (*place == stack)
		return;
	stack_reference(stack, 1);
	stack_reference(atomic_swap(place, stack), -1);
}

/* Fills in an origin for something that the current thread has just made. */
static __always_inline void origin_stamp(struct origin *origin, struct thread *maker, __u64 time,
					 __u64 stack)
{
	struct account *account = account_at(maker->account);

	origin->time = time;
	origin->made_in = account ? account->serial : 0;
	stack_assign(&origin->stack, stack);
}

static __always_inline __u64 stack_if_wanted(struct thread *thread)
{
	if (!(account_flags(thread->account) & ACCOUNT_STACKS))
		return 0;
	return stack_capture(thread);
}

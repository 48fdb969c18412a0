/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "python.h"
#include "scratch.h"

__u64 native_stack_capture(struct thread *thread);

static __always_inline __u64 stack_capture_up_to(struct thread *thread, __u32 script_frames)
{
	__u64 stack = native_stack_capture(thread);

	return stack & STACK_IN_PYTHON ? python_stack_capture(thread->proc, stack, script_frames)
				       : stack;
}

/* The id of the current thread's user stack, or 0. Whoever keeps it does so with stack_assign(). */
static __always_inline __u64 stack_capture(struct thread *thread)
{
	return stack_capture_up_to(thread, PYTHON_FRAMES);
}

/*
 * The two halves of that, between which the caller copies scratch->stack.bytes of another's stack.
 */
int stack_measure(struct scratch *scratch, __u64 mm, __u64 registers);
__u64 stack_digest(__u32 scratch_index, __u32 pid);

/* By a hash of the contents. An entry goes with its last reference. */
MAP(stacks, HASH, __u64, struct stored_stack, STACKS_STORED, BPF_F_NO_PREALLOC);

/* With interrupts off a map may have only one entry to give, and a Python stack needs two. */
MAP(python_stacks, HASH, __u64, struct stored_stack, STACKS_STORED, BPF_F_NO_PREALLOC);

int stack_reference(__u64 stack, __s64 change);

/* Sends a stack to the loader, unless a call with this `time` or a later one has. */
int stack_send(__u64 stack, __u64 time);

/* Returns whether it was new, and could be stored. It has no reference yet. */
static __always_inline bool stack_store(void *map, struct stored_stack *stored, __u64 id,
					__u64 native)
{
	stored->references = 0;
	stored->sent_at = 0;
	stored->event.head = (struct event_head){ .type = EVENT_STACK };
	stored->event.id = id;
	stored->event.native = native;
	return !bpf_map_lookup_elem(map, &id) &&
	       !(int)bpf_map_update_elem(map, &id, stored, BPF_NOEXIST);
}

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

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "books.h"

/* What to book on an account and all above it. */
struct posting {
	__u64 now;
	__s64 states;
	__s64 cpu_ns;
	__u64 wait_ns;
	__u64 unseen_ns; /* the part of the wait that went to a task that we never saw */
};

int post_times(__u32 account, const struct posting *posting);

static __always_inline __s64 state_unit(enum run_state state)
{
	static const __s64 units[8] = {
		[STATE_STOPPED] = 1LL << STATES_STOPPED_SHIFT,
		[STATE_IO] = 1LL << STATES_IO_SHIFT,
		[STATE_WAITING] = 1LL << STATES_WAITING_SHIFT,
		[STATE_RUNNING] = 1LL << STATES_RUNNING_SHIFT,
	};

	return units[state % 8];
}

/* Of a task that is not runnable. A killable sleep, as in vfork(), is no disk I/O. */
static __always_inline enum run_state sleep_state(struct task_struct *task, __u32 state)
{
	if (state & (TASK_STOPPED | TASK_FROZEN) || READ_BITS(task, frozen))
		return STATE_STOPPED;
	if (READ_BITS(task, in_iowait) && state & TASK_UNINTERRUPTIBLE)
		return STATE_IO;
	if ((state & (TASK_UNINTERRUPTIBLE | TASK_WAKEKILL | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE)
		return STATE_IO;
	return STATE_ASLEEP;
}

/* Starts this CPU's timer if want_fine_timer() has asked for it. Never under a run-queue lock. */
int fine_timer_start(__u64 now);

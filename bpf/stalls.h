/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "books.h"

#define TASK_KILLABLE (TASK_WAKEKILL | TASK_UNINTERRUPTIBLE)
#define REQ_OP_MASK 0xff

/* Books CPU time in reclaim up to `runtime`, for the current thread, which is in reclaim. */
int reclaim_tick(struct thread *thread, __u64 runtime);

/* Books the uninterruptible sleep that the thread has just ended. */
int stall_end(struct thread *thread, __u64 ns);

/* Adds weight to a reclaim target in one account, and returns its parent. */
__u32 target_step(__u32 slot, __u64 target, __u64 weight);

/* Fills in the rest from bound->target. */
int bound_read(struct memory_bound *bound);

#define RECLAIMERS 256

extern struct reclaimer reclaimers[RECLAIMERS];

static __always_inline __u64 last_reclaim_target(struct task_struct *task)
{
	struct reclaimer *last = &reclaimers[(__u32)task->pid % RECLAIMERS];

	return last->tid == (__u32)task->pid ? last->target : 0;
}

/* The first page of a request's data, or 0. */
static __always_inline __u64 first_page(struct bio *bio)
{
	return (__u64)READ(bio, bi_io_vec, bv_page);
}

#define has_page_flag(page, flag) (read_word(page) >> bpf_core_enum_value(enum pageflags, flag) & 1)

/* Settles the kind of the sleep that the current thread begins, and returns its state in it. */
static __always_inline enum run_state stall_begin(struct thread *thread, struct task_struct *task,
						  enum run_state state)
{
	struct thread_stall *stall = &thread->stall;
	enum stall kind = stall->expected;

	if (stall->reclaim_from) {
		stall->current = state == STATE_IO ? STALL_RECLAIM : STALL_UNSEEN;
		return state;
	}
	if (!kind)
		return state;
	/* Above memory.high the kernel follows reclaim with a sleep that looks like any other. */
	if (kind == STALL_RECLAIM) {
		if (task->__state == TASK_KILLABLE && state == STATE_ASLEEP)
			state = STATE_IO;
		else
			kind = STALL_UNSEEN;
	}
	stall->current = state == STATE_IO ? kind : STALL_UNSEEN;
	/* Later page faults wait for what this one has read ahead. */
	if (state != STATE_IO || kind == STALL_RECLAIM || kind == STALL_WRITE_THROTTLE ||
	    syscall_number(user_registers(task)) >= 0)
		stall->expected = STALL_UNSEEN;
	return state;
}

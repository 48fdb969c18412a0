/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The signs of progress that a task's own counters show whenever it leaves a CPU. */
#pragma once

#include "books.h"

/* A process younger than this may be one try of a polling loop. */
#define TRY_NS (250 * MILLISECOND)
/* CPU time between two sleeps: less is a timer's tick, and more is progress all by itself. */
#define BURST_MIN_NS (4 * MILLISECOND)
#define BURST_PROGRESS_NS (100 * MILLISECOND)
/* What a young process must use to count as computing: if it succeeds, and in any case. */
#define YOUNG_SUCCESS_NS (50 * MILLISECOND)
#define YOUNG_BURST_NS (1000 * MILLISECOND)
/* An event loop wakes itself with a write of up to this size. */
#define WAKEUP_BYTES 8

enum sign {
	SIGN_WORK,
	SIGN_EVIDENT,
	SIGN_TRANSFER,
};

int post_progress(__u32 account, enum sign sign, __u64 work_ns, __u64 now);

/* Its wait for a CPU does not age a process. */
static __always_inline bool was_old(struct thread *thread, struct task_struct *task, __u64 time)
{
	return time > task->group_leader->start_time + thread->wait_ns + TRY_NS;
}

/* It is no try itself, and has not just started one, which it may be talking to. */
static __always_inline bool is_past_its_tries(struct thread *thread, struct task_struct *task,
					      __u64 now)
{
	struct proc *proc = proc_at(thread->proc);

	return proc && now > proc->forked_at + TRY_NS && was_old(thread, task, now);
}

static __always_inline void note_progress(struct thread *thread, struct task_struct *task,
					  bool sleeps, __u64 now)
{
	struct io_counts io = io_counts_of(task), seen = thread->io;
	__u64 burst = sleeps ? thread->runtime - thread->burst_from : 0;
	bool evident = io.disk_bytes != seen.disk_bytes;

	thread->io = io;
	thread->burst_from += burst;
	if (io.written - seen.written > (io.writes - seen.writes) * WAKEUP_BYTES)
		evident |= is_past_its_tries(thread, task, now);
	if (burst < BURST_MIN_NS ||
	    !(burst >= YOUNG_BURST_NS || was_old(thread, task, now - burst) ||
	      (burst >= YOUNG_SUCCESS_NS && task->__state == TASK_DEAD && !task->exit_code)))
		burst = 0;
	if (evident || burst)
		post_progress(thread->booked,
			      evident || burst >= BURST_PROGRESS_NS ? SIGN_EVIDENT : SIGN_WORK,
			      burst, now);
}

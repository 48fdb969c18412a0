/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "books.h"

/* Shares out a wait that has just ended among those who held the CPU meanwhile. */
int blame_wait(struct thread *thread, __u64 wait_ns, __u64 now);

/* Notes that `task` held this CPU until cpu->now. */
static __always_inline void slice_end(struct cpu *cpu, struct task_struct *task, __u32 account)
{
	__u32 tgid = task->tgid, index = cpu->last_slice;
	struct slice *slice = &cpu->slices[index % HISTORY];

	if (slice->tgid != tgid || slice->account != account) {
		slice = &cpu->slices[++index % HISTORY];
		slice->tgid = tgid;
		slice->account = account;
		slice->uid = task->real_cred->euid.val;
		slice->pid = shared.pid_level
				     ? visible_pid(address_of(task->group_leader->thread_pid))
				     : tgid;
	}
	slice->end = cpu->now;
	cpu->last_slice = index;
	if (!tgid)
		return;
	copy_comm(slice->comm, task->group_leader);
	slice->cgroup = (__u64)cpu_cgroup(task);
}

static __always_inline void wait_begin(struct thread *thread, struct task_struct *task, __u32 cpu)
{
	thread->cpu = cpu;
	if (!throttled_time_offset())
		return;

	struct cfs_rq *queue = task->se.cfs_rq;

	thread->queue = (__u64)queue;
	thread->throttle_mark = throttled_time(queue);
}

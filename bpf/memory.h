/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Resident memory, sampled whenever a member leaves a CPU and on its ticks, not on each fault. */
#pragma once

#include "books.h"

static __always_inline void rss_set(struct proc *proc, __s64 pages)
{
	proc->rss_peak = max(proc->rss_peak, pages);
	rss_change(proc->account, pages - atomic_swap(&proc->rss_pages, pages), proc->rss_peak);
}

static __always_inline void rss_sample(struct thread *thread, struct task_struct *task)
{
	struct proc *proc = proc_at(thread->proc);
	struct mm_struct *mm = task->mm;

	if (!proc || !mm || thread->flags & (THREAD_LEFT | THREAD_BEFORE_EXEC) ||
	    proc->flags & PROC_BORROWS_MEMORY)
		return;

	struct resident resident = resident_pages(mm);
	__s64 pages = max(resident.anonymous + resident.file + resident.shared, 0);

	if (pages != proc->rss_pages) {
		proc->anon_pages = resident.anonymous;
		rss_set(proc, pages);
	}
}

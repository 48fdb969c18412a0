/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Resident memory is sampled whenever a member leaves a CPU and on its ticks, not on each fault.
 * Samples are approximate: they serve for figures and for waking the loader, never for a verdict.
 */
#pragma once

#include "books.h"

/* The exact counts of the thread's process. Returns false if it has no memory of its own. */
int memory_read(struct thread *thread, struct memory_use *use);

/* For a process that has yet to run. */
int note_inherited_memory(struct thread *thread, struct proc *proc);

/* Returns whether the thread's process breaks account.memory_limit, and this is the first breach.
 */
int begin_memory_breach(struct account *account, struct thread *thread);

static __always_inline bool has_own_memory(const struct thread *thread, const struct proc *proc)
{
	return !(thread->flags & (THREAD_LEFT | THREAD_BEFORE_EXEC)) &&
	       !(proc->flags & PROC_BORROWS_MEMORY);
}

static __always_inline void rss_set(struct proc *proc, __s64 pages, __u64 faults)
{
	__s64 before = atomic_swap(&proc->rss_pages, pages);
	/* Faults show what the counters miss: small changes, and copies of pages shared by a fork.
	 */
	__s64 touched = max(before ? pages - before : 0, (__s64)faults) * PAGE_SIZE;

	proc->rss_peak = max(proc->rss_peak, pages);
	if (pages > proc->rss_recent_peak)
		proc->rss_recent_peak = pages;
	atomic_add(&proc->touched_bytes, touched);
	rss_change(proc->account, pages - before, proc->rss_peak, touched);
}

static __always_inline void rss_sample(struct thread *thread, struct task_struct *task)
{
	struct proc *proc = proc_at(thread->proc);
	struct mm_struct *mm = task->mm;

	if (!proc || !mm || !has_own_memory(thread, proc))
		return;

	struct resident resident = resident_pages(mm);
	__s64 pages = max(resident.anonymous + resident.file + resident.shared, 0);
	__u32 faults = task->min_flt + task->maj_flt - thread->faults;

	if (pages != proc->rss_pages || faults) {
		thread->faults += faults;
		rss_set(proc, pages, faults);
	}
}

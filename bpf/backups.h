/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Backup hooks. While a task is preempted inside a program, some kernels skip that program for all
 * other tasks on its CPU. A backup is a separate program on the same tracepoint, which tail-calls
 * the hook; the kernel does not check the target of a tail call. So such a hook can run several
 * times for one event, and must first check whether its work is done.
 */
#pragma once

#include "books.h"

MAP(task_created_backups, PROG_ARRAY, __u32, __u32, BACKUP_SLOTS, 0);
MAP(task_execed_backups, PROG_ARRAY, __u32, __u32, BACKUP_SLOTS, 0);
MAP(task_exiting_backups, PROG_ARRAY, __u32, __u32, BACKUP_SLOTS, 0);

/*
 * Backups let two tasks be inside a hook on one CPU. The kernel would give both the same per-CPU
 * stack, unless the hook contains a tail call. This one goes to an empty slot.
 */
static __always_inline void allow_backups(void *context, void *backups)
{
	if (settings.has_backups)
		bpf_tail_call(context, backups, BACKUP_NOBODY);
}

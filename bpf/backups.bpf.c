// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
#include "backups.h"

#define BACKUP(hook, tracepoint, suffix)                                \
	SEC("tp_btf/" tracepoint)                                       \
	int hook##_backup_##suffix(void *context)                       \
	{                                                               \
		bpf_tail_call(context, &hook##_backups, BACKUP_TARGET); \
		return 0;                                               \
	}

#define EIGHT_BACKUPS(hook, tracepoint, group) \
	BACKUP(hook, tracepoint, group##1)     \
	BACKUP(hook, tracepoint, group##2)     \
	BACKUP(hook, tracepoint, group##3)     \
	BACKUP(hook, tracepoint, group##4)     \
	BACKUP(hook, tracepoint, group##5)     \
	BACKUP(hook, tracepoint, group##6)     \
	BACKUP(hook, tracepoint, group##7)     \
	BACKUP(hook, tracepoint, group##8)

EIGHT_BACKUPS(task_created, "task_newtask", a)
EIGHT_BACKUPS(task_execed, "sched_process_exec", a)
EIGHT_BACKUPS(task_exiting, "sched_process_exit", a)

/* An exit that sends leaks takes far longer, so more tasks are preempted in it at once. */
EIGHT_BACKUPS(task_exiting, "sched_process_exit", b)
EIGHT_BACKUPS(task_exiting, "sched_process_exit", c)
EIGHT_BACKUPS(task_exiting, "sched_process_exit", d)

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A task's own counters are booked at its last switch, before it changes accounts, and when the
 * loader asks. No other switch pays for them.
 */
#pragma once

#include "books.h"

/* Posts to the thread's process, its account and all above that. */
int counter_add(struct thread *thread, enum counter counter, __u64 amount);

/* Posts what the task's counters have gained. The task must not have been freed. */
int counters_book(struct thread *thread);
/* The same for one of them, which the caller has read. */
int counter_advance(struct thread *thread, enum counter counter, __u64 reading);

/* Zero for one that this kernel does not keep. */
#define task_counter(task, field) (bpf_core_field_exists((task)->field) ? READ(task, field) : 0)

static __always_inline void counters_read(struct task_struct *task, __u64 to[TASK_COUNTERS])
{
	to[COUNTER_READ] = task_counter(task, ioac.rchar);
	to[COUNTER_WRITTEN] = task_counter(task, ioac.wchar);
	to[COUNTER_STORAGE_READ] = task_counter(task, ioac.read_bytes);
	to[COUNTER_STORAGE_WRITTEN] = task_counter(task, ioac.write_bytes);
	to[COUNTER_MINOR_FAULTS] = READ(task, min_flt);
	to[COUNTER_MAJOR_FAULTS] = READ(task, maj_flt);
}

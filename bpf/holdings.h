/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Telling the loader what a process holds, read from the kernel's own tables. */
#pragma once

#include "books.h"

/* `requested` is false at an exit, when fds 0 to 2 and inherited mappings are left out. */
int send_fds(struct thread *thread, struct fd_table *table, __u32 from_epoch, __u32 requested);
int send_mappings(struct thread *thread, __u32 requested);
int send_thread(struct thread *thread);
/* The zombies in an account; with a `parent`, only the children of that tgid. */
int send_zombies(__u32 account, __u32 parent);

/* The current thread's process is ending by itself, and still has its memory. */
static __always_inline void send_leaked_mappings(struct thread *thread, struct proc *proc)
{
	if (account_flags(proc->account) & LEAK_MAPS && !(proc->flags & PROC_BORROWS_MEMORY))
		send_mappings(thread, false);
}

#define ANSWER_BYTES (256 * 1024) /* sent at a time, so that other jobs get their turns */

/* The loader reads nothing while it waits for an operation. */
static __always_inline bool answer_must_pause(const struct held_event *event)
{
	return event->head.requested &&
	       bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) > ANSWER_BYTES;
}

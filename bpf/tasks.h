/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "books.h"
#include "names.h"

enum join_flag {
	JOIN_ADOPTED = 1 << 0, /* it is already running: what it did before does not count. See
				  THREAD_JOINING */
	JOIN_COMMAND = 1 << 1,
};

/* An adoption and a fork can race for one task. The loser gets this, and leaves the rest alone. */
#define JOINED_ALREADY 2

/*
 * Makes a task a member, with no ledger yet. `relative` is its creator, or for an adopted thread
 * its leader; it may be nullptr for a process. Returns whether an account is now past a limit.
 */
int thread_join(__u64 task, __u32 account, struct thread *relative, __u32 flags);

/* It is exiting, and no longer counts. May be called more than once. */
int thread_leave(struct thread *thread, __u32 status);

/* After its last switch. With `release` its slot is freed too. */
int thread_finish(struct thread *thread, __u32 release);

/* Shares that ledger with a new member if both have the same fd table; else opens a new one. */
int thread_open_table(struct thread *thread, __u32 relatives_table);

/* The account that follows this cgroup or the nearest above it, or 0. */
__u32 cgroup_account(__u64 cgroup);

static __always_inline __u32 visible_tgid(struct task_struct *task)
{
	return visible_pid((__u64)READ(task, group_leader, thread_pid));
}

/* Rereads the parent, cgroup and name, which change with no event that we follow. */
static __always_inline void note_place(struct proc *proc, struct task_struct *task)
{
	if (task->exit_signal < 0 || !(account_flags(proc->account) & ACCOUNT_PLACES))
		return;
	proc->ppid = visible_tgid(READ(task, real_parent));
	proc->cgroup = cgroup_id(address_of(cpu_cgroup(task)));
	read_comm(proc->comm, task);
}

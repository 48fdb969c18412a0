// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* Adoption: adds running tasks to an account, by PID, by descent or by cgroup. */
#include "adopt.h"
#include "counters.h"
#include "cpu.h"
#include "ledger.h"
#include "memory.h"
#include "names.h"
#include "starvation.h"
#include "tasks.h"

#define MAX_ANCESTORS 256
#define MAX_HIERARCHIES 32

struct following {
	__u64 id; /* tells a cgroup from a later one at the same address */
	__u32 account;
};

/* By the cgroup's address. */
MAP(followed, HASH, __u64, struct following, 1024, BPF_F_NO_PREALLOC);

__weak int cgroup_follow(__u32 directory_fd, __u32 account)
{
	__u64 files = (__u64)READ(AS(task_struct, bpf_get_current_task()), files);
	struct kernfs_node *node = READ(AS(file, file_at(files, directory_fd)), f_inode, i_private);
	struct following following = { READ(node, id), account };
	__u64 cgroup = (__u64)READ(node, priv);

	if (!account)
		return !bpf_map_delete_elem(&followed, &cgroup);
	return cgroup && !bpf_map_update_elem(&followed, &cgroup, &following, BPF_NOEXIST);
}

struct climb {
	__u64 at, found;
};

static long climb_cgroups(__u64 depth, struct climb *climb)
{
	__u64 cgroup = climb->at;
	struct following *following = bpf_map_lookup_elem(&followed, &cgroup);

	if (following && following->id == READ(AS(cgroup, cgroup), kn, id))
		climb->found = following->account;
	climb->at = (__u64)READ(AS(cgroup, cgroup), self.parent);
	return climb->found || !climb->at;
}

__weak __u32 cgroup_account(__u64 cgroup)
{
	struct climb climb = { cgroup, opaque_zero() };

	bpf_loop(CGROUP_DEPTH, climb_cgroups, &climb, 0);
	return climb.found;
}

static long try_hierarchy(__u64 index, struct climb *climb)
{
	climb->at = (__u64)READ(AS(list_head, climb->at), next);
	if (climb->at == climb->found)
		return LOOP_DONE;

	__u64 link = climb->at - bpf_core_field_offset(AS(cgrp_cset_link, 0)->cgrp_link);

	if (cgroup_account((__u64)READ(AS(cgrp_cset_link, link), cgrp)) != shared.request.account)
		return LOOP_ON;
	climb->found = opaque_zero();
	return LOOP_DONE;
}

static __always_inline bool in_followed_cgroup(struct task_struct *task)
{
	__u64 head = address_of(task->cgroups) + bpf_core_field_offset(AS(css_set, 0)->cgrp_links);
	struct climb climb = { head, head };

	bpf_loop(MAX_HIERARCHIES, try_hierarchy, &climb, 0);
	return !climb.found;
}

/* Stops at the requested PID, at a member of the account, or at bursar, whose helpers stay out. */
static long climb_parents(__u64 depth, struct climb *climb)
{
	struct task_struct *task = READ(AS(task_struct, climb->at), group_leader);
	struct thread *thread = member(task);
	int tgid = READ(task, tgid);

	if (!tgid || tgid == (int)shared.loader_tgid)
		return LOOP_DONE;
	climb->at = (__u64)READ(task, real_parent);
	if ((thread && !(shared.request.flags & ADOPT_RELEASE) &&
	     thread->account == shared.request.account) ||
	    visible_pid((__u64)READ(task, thread_pid)) == shared.request.pid)
		climb->found = opaque_zero() + 1;
	return climb->found != 0;
}

static __always_inline bool is_wanted(struct task_struct *task)
{
	struct climb climb = { address_of(task), opaque_zero() };

	switch (shared.request.scope) {
	case ADOPT_EVERYONE:
		return true;
	case ADOPT_CGROUPS:
		return task->tgid != (int)shared.loader_tgid && in_followed_cgroup(task);
	default:
		bpf_loop(shared.request.scope == ADOPT_TREE ? MAX_ANCESTORS : 1, climb_parents,
			 &climb, 0);
		return climb.found;
	}
}

static __always_inline void move_level(__u32 from, __u32 to, enum level_kind kind, __s64 count)
{
	/* Subtract first, or a common ancestor would briefly be over its limit. */
	level_change(from, kind, -count, 0);
	level_change(to, kind, count, 0);
}

__weak int thread_move(struct thread *thread, __u32 from, __u32 to)
{
	struct proc *proc = thread ? proc_at(thread->proc) : nullptr;
	struct fd_table *table = thread ? table_at(thread->table) : nullptr;

	if (!proc || !table || thread->account != from || thread->flags & THREAD_LEFT)
		return false;
	counters_book(thread);
	thread->account = to;

	__u32 old = atomic_swap(&proc->account, to);

	if (old != to) {
		move_level(old, to, LEVEL_PROCS, 1);
		move_level(old, to, LEVEL_THREADS, proc->threads);
		rss_change(old, -proc->rss_pages, 0, 0);
		rss_change(to, proc->rss_pages, 0, 0);
	}
	old = thread->table ? atomic_swap(&table->account, to) : to;
	if (old != to) {
		move_level(old, to, LEVEL_FDS, tally_live(table->tally));
		fds_copied(old, -tally_live(table->tally));
		fds_copied(to, tally_live(table->tally));
	}
	return true;
}

/* Sets an adopted thread's first state, unless a scheduler hook has already set it. */
static __always_inline void set_initial_state(struct thread *thread, struct task_struct *task)
{
	__u32 state = task->__state;
	enum run_state found = READ_BITS(task, on_cpu) ? STATE_RUNNING
			       : state == TASK_RUNNING ? STATE_WAITING
						       : sleep_state(task, state);
	struct posting posting = { .now = bpf_ktime_get_ns(), .states = state_unit(found) };

	if (thread->state != STATE_UNKNOWN)
		return;
	thread->since = posting.now;
	wait_begin(thread, task, task->thread_info.cpu);
	if (compare_and_swap(&thread->state, STATE_UNKNOWN, found))
		post_times(thread->booked, &posting);
}

/* Clears THREAD_JOINING, and books the execs, fds and exit that the hooks ignored meanwhile. */
static __always_inline void finish_adoption(struct thread *thread, struct proc *proc,
					    struct task_struct *task)
{
	/* on_first_wakeup() must not take a fork that began before now for a skipped one. */
	thread->origin.time = ~0ULL;
	__sync_fetch_and_and(&thread->flags, ~THREAD_JOINING);
	thread->origin.time = bpf_ktime_get_ns();
	proc->execs = task->self_exec_id;

	struct fd_table *table = table_at(thread->table);

	if (!(task->flags & PF_EXITING)) {
		if (thread->table)
			table_rescan(table, 0);
		return;
	}
	/* Its exit hook may have run already. A leader stays, for threads that have yet to join. */
	if (table_leave(thread))
		table_close(table);
	if (task->exit_signal < 0 || !task->signal->live.counter)
		thread_leave(thread, task->exit_code);
}

/* Returns whether it has joined. An exited leader joins too: its threads need its record. */
static __always_inline bool join_running_task(struct task_struct *task, __u32 account, __u32 flags)
{
	struct thread *leader = member(task->group_leader);

	if (!task->signal->live.counter ||
	    (task->exit_signal < 0 && (!leader || task->flags & PF_EXITING)))
		return false;
	if (thread_join(address_of(task), account, leader, JOIN_ADOPTED | flags) == JOINED_ALREADY)
		return false;

	struct thread *thread = known_at(task);
	struct proc *proc = thread ? proc_at(thread->proc) : nullptr;

	if (!proc)
		return false;
	if (!(flags & JOIN_COMMAND)) {
		thread_open_table(thread,
				  leader && leader->table ? leader->table : proc->adopted_table);
		proc->adopted_table = thread->table;
		if (leader && !leader->table && task->group_leader->flags & PF_EXITING)
			thread_leave(leader, 0);
		counters_read(task, thread->counted);
		finish_adoption(thread, proc, task);
	}
	set_initial_state(thread, task);
	rss_sample(thread, task);
	if (!(flags & JOIN_COMMAND) && account_flags(account) & (ACCOUNT_ORIGINS | ACCOUNT_EXECS) &&
	    task->mm && !leader) {
		proc->exe = file_id(address_of(task->mm->exe_file), proc->pid);
		send_proc(proc, EVENT_EXEC, false, false);
	}
	return true;
}

/* A member moves only down into a nested account, or up by a release, so it escapes no budget. */
static __always_inline bool adopt(struct task_struct *task, __u32 slot, __u32 flags)
{
	struct account *account = account_at(slot);
	struct thread *thread = member(task);

	if (!account)
		return false;
	if (flags & ADOPT_RELEASE)
		return thread && thread_move(thread, slot, account->parent);
	if (!thread)
		return join_running_task(task, slot, flags & ADOPT_COMMAND ? JOIN_COMMAND : 0);

	__u32 from = thread->account;

	return from != slot && (!from || account_within(slot, from)) &&
	       thread_move(thread, from, slot);
}

SEC("iter/task")
int adopt_tasks(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct request *request = &shared.request;

	if (!task || !is_wanted(task))
		return 0;

	bool came = adopt(task, request->account, request->flags);
	struct thread *thread = member(task);
	struct proc *proc = thread ? proc_at(thread->proc) : nullptr;

	request->done += came;
	if (proc)
		note_place(proc, task);
	if (came && proc && proc->pid == request->pid)
		__sync_fetch_and_or(&proc->flags,
				    (request->flags & ADOPT_COMMAND ? PROC_COMMAND : 0) |
					    (request->flags & ADOPT_SPARE_ROOT ? PROC_SPARED : 0));
	return 0;
}

/* The same for a command that is in no account yet, in a third of the instructions. */
SEC("iter/task")
int adopt_command(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task)
		return 0;
	thread_join(address_of(task), shared.request.account, nullptr, JOIN_ADOPTED | JOIN_COMMAND);

	struct thread *thread = member(task);
	struct proc *proc = thread ? proc_at(thread->proc) : nullptr;

	if (!proc)
		return 0;
	set_initial_state(thread, task);
	__sync_fetch_and_or(&proc->flags, PROC_COMMAND);
	shared.request.done++;
	return 0;
}

/* The tracepoint gives only one task, so the loader is woken to adopt its other threads. */
SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(cgroup_entered, struct cgroup *cgroup, const char *path, struct task_struct *task)
{
	__u32 account = cgroup_account(address_of(cgroup));

	if (!account || task->tgid == (int)shared.loader_tgid)
		return 0;
	adopt(task, account, 0);
	if (task->signal->live.counter > 1)
		wake_loader(EVENT_ENTERED, account);
	return 0;
}

// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * A member's life: it joins, may exec, leaves when it exits, and is finished after its last switch.
 * Some kernels run these hooks several times for one event (see backups.h), so each first
 * looks whether its work is done.
 */
#include "arguments.h"
#include "backups.h"
#include "cpu.h"
#include "enforce.h"
#include "holdings.h"
#include "ledger.h"
#include "memory.h"
#include "names.h"
#include "stacks.h"
#include "stalls.h"
#include "tasks.h"
#include "untracked.h"

static __always_inline void read_ids(struct thread *thread)
{
	__u64 pid = (__u64)READ(AS(task_struct, thread->task), thread_pid);
	struct upid *innermost = numbers_of(pid, READ(AS(pid, pid), level));

	thread->tid = visible_pid(pid);
	thread->inner_tid = READ(innermost, nr);
}

/* Returns its slot. `parent` is the slot of the process that made it, or 0. */
__weak __u32 proc_open(__u64 address, __u32 account, __u32 parent_slot)
{
	struct task_struct *task = AS(task_struct, address);
	__u32 quota = account_quota(account), slot = slot_take(POOL_PROCS, quota);
	struct proc *proc = proc_at(slot), *parent = proc_at(parent_slot);

	if (!slot || !proc || !parent)
		return 0;
	/* A compound literal would be built on the stack, of which a chain of calls has 512 bytes.
	 */
	__builtin_memset(proc, 0, sizeof(*proc));
	proc->slot = slot;
	proc->account = account;
	proc->quota = quota;
	proc->pid = visible_tgid(task);
	proc->ppid = visible_tgid(READ(task, real_parent));
	proc->serial = next_serial();
	proc->uid = READ((struct cred *)READ(task, real_cred), euid.val);
	proc->execs = READ(task, self_exec_id);
	proc->exe = parent->exe;
	proc->maker_exe = parent->exe;
	proc->origin.time = bpf_ktime_get_ns();
	proc->image = parent->image ?: proc->serial;
	proc->invocation = parent->invocation ?: proc->serial;
	parent->forked_at = proc->origin.time;
	if (READ(task, mm) == READ(task, real_parent, mm))
		proc->flags = PROC_BORROWS_MEMORY;
	read_comm(proc->comm, task);
	return slot;
}

/*
 * Before 6.16 pthread_join() can return before the thread's exit hook has run. Such threads are no
 * longer in the kernel's own count, and must not add to a peak or break a limit.
 */
static __always_inline __u32 exiting_threads(struct proc *proc, __u64 task)
{
	__s32 excess = (__s32)proc->threads - READ(AS(task_struct, task), signal, live.counter);

	return max(excess, 0);
}

static __always_inline int count_in(struct thread *thread, struct proc *proc, bool is_process,
				    bool made)
{
	__s64 tally = made ? TALLY_MADE + 1 : 1;

	__sync_fetch_and_or(&proc->thread_blocks[BLOCK_WORD(thread->slot)],
			    BLOCK_BIT(thread->slot));
	atomic_add(&proc->slots, 1);
	atomic_add(&proc->unfinished, 1);
	atomic_add(&proc->threads, 1);

	__u32 discount = exiting_threads(proc, thread->task);
	int past = level_change(proc->account, LEVEL_THREADS, is_process ? 1 : tally, discount);
	__u32 alive = proc->threads - discount;

	proc->threads_peak = max(proc->threads_peak, alive);
	if (alive > proc->threads_recent_peak)
		proc->threads_recent_peak = alive;
	atomic_add(&proc->threads_made, 1);
	if (!is_process)
		return past;
	proc->leader = thread->task;
	if (proc->pid && (int)bpf_map_update_elem(&pids, &proc->pid, &proc->slot, BPF_ANY))
		lose(proc->account, LOST_TASKS);
	return past | level_change(proc->account, LEVEL_PROCS, tally, 0);
}

__weak int thread_join(__u64 address, __u32 account, struct thread *relative, __u32 flags)
{
	struct task_struct *task = AS(task_struct, address);
	bool is_process = READ(task, group_leader) == task;
	__u32 proc_slot = relative ? relative->proc : 0;
	__u32 quota = account_quota(account), slot = slot_take(POOL_THREADS, quota);
	struct thread *thread = thread_at(slot);

	if (!slot || !thread)
		return untracked_add(address, account);
	if (is_process)
		proc_slot = proc_open(address, account, proc_slot);

	struct proc *proc = proc_at(proc_slot);

	*thread = (struct thread){
		.slot = slot,
		.account = account,
		.booked = account,
		.proc = proc_slot,
		.quota = quota,
		.born = READ(task, start_time),
		.state = STATE_UNKNOWN,
		.flags = READ(task, flags) & PF_IO_WORKER ? THREAD_KERNEL_MADE : 0,
		.origin.time = bpf_ktime_get_ns(),
	};
	if (flags & JOIN_COMMAND) {
		thread->flags = THREAD_BEFORE_EXEC;
	} else if (flags & JOIN_ADOPTED) {
		thread->flags |= THREAD_JOINING;
		thread->runtime = thread->runtime_before = READ(task, se.sum_exec_runtime);
		thread->burst_from = thread->runtime;
	}

	/* Before 6.4 the helper's negative result is not sign-extended, hence the cast. */
	int error =
		proc_slot ? (int)bpf_map_update_elem(&members, &address, &slot, BPF_NOEXIST) : -1;

	if (error || !proc) {
		if (is_process && proc_slot)
			slot_give_back(POOL_PROCS, proc_slot, quota);
		slot_give_back(POOL_THREADS, slot, quota);
		return error == -EEXIST ? JOINED_ALREADY : untracked_add(address, account);
	}
	thread->task = address;
	read_ids(thread);
	return count_in(thread, proc, is_process, !(flags & JOIN_ADOPTED));
}

__weak int thread_open_table(struct thread *thread, __u32 relatives_table)
{
	if (!thread || !(account_flags(thread->account) & ACCOUNT_FDS))
		return false;

	__u64 files = (__u64)READ(AS(task_struct, thread->task), files);
	struct fd_table *table = table_at(relatives_table);

	if (!files || !table)
		return false;
	if (table->files == files) {
		if (atomic_add(&table->users, 1)) {
			thread->table = relatives_table;
			return false;
		}
		/* Its last user has just left. */
		atomic_add(&table->users, -1);
	}
	return table_open(thread, files, SCAN_COPIES | SCAN_INHERIT);
}

__weak int thread_leave(struct thread *thread, __u32 status)
{
	struct proc *proc = thread ? proc_at(thread->proc) : nullptr;

	if (!proc || __sync_fetch_and_or(&thread->flags, THREAD_LEFT) & THREAD_LEFT)
		return 0;
	level_change(proc->account, LEVEL_THREADS, -1, 0);
	if (atomic_add(&proc->threads, -1) != 1)
		return 0;
	proc->status = status;
	proc->ended = bpf_ktime_get_ns();
	read_comm(proc->comm, AS(task_struct, proc->leader));
	__sync_fetch_and_or(&proc->flags, PROC_ENDED);
	rss_set(proc, 0, 0);

	/* If its exit was seen late, another process may have its PID by now. */
	__u32 *indexed = bpf_map_lookup_elem(&pids, &proc->pid);

	if (indexed && *indexed == proc->slot)
		bpf_map_delete_elem(&pids, &proc->pid);
	return level_change(proc->account, LEVEL_PROCS, -1, 0);
}

static __always_inline void thread_release(struct thread *thread, struct proc *proc)
{
	__u64 task = thread->task;
	__u32 *entry = bpf_map_lookup_elem(&members, &task), slot = entry ? *entry : 0;
	__u32 proc_slot = thread->proc;

	if (!slot || bpf_map_delete_elem(&members, &task))
		return;
	stack_assign(&thread->origin.stack, 0);
	stack_assign(&thread->sample, 0);
	thread->task = 0;
	slot_give_back(POOL_THREADS, slot, thread->quota);
	if (atomic_add(&proc->slots, -1) != 1)
		return;
	stack_assign(&proc->origin.stack, 0);
	stack_assign(&proc->last_signal.stack, 0);
	proc->leader = 0;
	slot_give_back(POOL_PROCS, proc_slot, proc->quota);
}

__weak int thread_finish(struct thread *thread, __u32 release)
{
	struct proc *proc = thread ? proc_at(thread->proc) : nullptr;

	if (!proc)
		return 0;
	if (!(thread->flags & THREAD_FINISHED)) {
		/* Its exit hook was skipped, so its fds were not checked for leaks. */
		if (thread->table)
			lose(proc->account, LOST_SKIPPED);
		thread_leave(thread, 0);
		atomic_add(&proc->cpu_ns, thread->runtime - thread->runtime_before);
		atomic_add(&proc->wait_ns, thread->wait_ns);
		__sync_fetch_and_or(&thread->flags, THREAD_FINISHED);
		if (atomic_add(&proc->unfinished, -1) == 1) {
			if (proc->cpu_ns >= shared.list_floor_ns)
				send_proc(proc, EVENT_FINISHED, false, false);
			__sync_fetch_and_or(&proc->flags, PROC_FINISHED);
		}
	}
	if (release)
		thread_release(thread, proc);
	return 0;
}

/* Records who created a new thread or process, and from which stack. */
static __always_inline void stamp(struct thread *thread, struct proc *proc, struct thread *creator)
{
	__u64 stack = thread->flags & THREAD_KERNEL_MADE ? 0 : stack_if_wanted(creator);

	origin_stamp(&thread->origin, creator, thread->origin.time, stack);
	if (proc->leader == thread->task)
		origin_stamp(&proc->origin, creator, thread->origin.time, stack);
}

SEC("tp_btf/task_newtask")
int BPF_PROG(task_created, struct task_struct *task, __u64 clone_flags)
{
	allow_backups(ctx, &task_created_backups);

	struct task_struct *current = bpf_get_current_task_btf();
	struct thread *known = known_at(task), *creator = member(current);
	__u32 account = creator ? creator->account : 0;

	if (known && known->born == (__u32)task->start_time)
		return 0;
	/* Some hosts skip a sched_process_free. A new task can reuse a freed task's address. */
	if (known)
		thread_finish(known, true);
	if (!account && shared.cgroups_followed && clone_flags & CLONE_INTO_CGROUP &&
	    current->tgid != (int)shared.loader_tgid)
		account = cgroup_account(address_of(task->cgroups->dfl_cgrp));
	if (!account)
		return shared.any_untracked
			       ? untracked_inherit(address_of(task), address_of(current))
			       : 0;

	int too_many_tasks = thread_join(address_of(task), account, creator, 0);

	if (too_many_tasks == JOINED_ALREADY)
		return 0;

	struct thread *thread = member(task);
	struct proc *proc = thread ? proc_at(thread->proc) : nullptr;

	if (creator)
		table_of(creator, current);

	bool too_many_fds = proc && thread_open_table(thread, creator ? creator->table : 0);
	__u64 now = bpf_ktime_get_ns();

	if (!creator)
		return 0;
	/* A span may have moved all threads of the process just before this one had a slot. */
	if (proc && thread->proc == creator->proc)
		compare_and_swap(&thread->account, account, creator->account);
	if (proc)
		stamp(thread, proc, creator);
	if (proc && thread->proc != creator->proc)
		note_inherited_memory(thread, proc);
	if (too_many_tasks && proc) {
		judge(creator, BUDGET_PROCS, 0, now);
		judge(creator, BUDGET_THREADS, exiting_threads(proc, thread->task), now);
	}
	if (too_many_fds)
		judge(creator, BUDGET_FDS, 0, now);
	signal_if_over(creator, now);
	fine_timer_start(now);
	return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(task_execed, struct task_struct *task)
{
	allow_backups(ctx, &task_execed_backups);

	struct thread *thread = member(task);
	struct proc *proc = thread ? proc_at(thread->proc) : nullptr;

	if (!proc || proc->execs == (__u32)task->self_exec_id)
		return 0;

	__u32 flags = account_flags(proc->account);
	__u64 now = bpf_ktime_get_ns();

	/* An exec from a second thread makes that one the leader, with the leader's id. */
	read_ids(thread);
	proc->leader = thread->task;
	proc->execs = task->self_exec_id;
	proc->invocation = proc->image = next_serial();
	proc->uid = task->real_cred->euid.val;
	__sync_fetch_and_or(&proc->flags, PROC_EXECED);
	if (proc->flags & PROC_BORROWS_MEMORY)
		proc->borrowed_peak = (__s64)task->signal->maxrss;
	__sync_fetch_and_and(&proc->flags, ~PROC_BORROWS_MEMORY);
	__sync_fetch_and_and(&thread->flags, ~THREAD_BEFORE_EXEC);
	bpf_get_current_comm(proc->comm, COMM_SIZE);
	rss_sample(thread, task);
	if (flags & (ACCOUNT_ORIGINS | ACCOUNT_EXECS))
		proc->exe = file_id(address_of(task->mm->exe_file), proc->pid);
	if (flags & ACCOUNT_EXECS) {
		send_arguments(proc);
		send_proc(proc, EVENT_EXEC, false, flags & ACCOUNT_EXECS_AT_ONCE);
	}

	bool past_limit = thread->table
				  ? table_rescan(table_of(thread, task), SCAN_DEEP | SCAN_INHERIT)
				  : thread_open_table(thread, 0);

	if (past_limit)
		walk_up(thread->account, judge_exec_step, thread, now);
	signal_if_over(thread, now);
	fine_timer_start(now);
	return 0;
}

/* A process too brief for any sample still leaves its high-water mark. */
static __always_inline void note_peak_rss(struct proc *proc, struct task_struct *task)
{
	__s64 peak = (__s64)task->signal->maxrss;

	if (!(proc->flags & PROC_BORROWS_MEMORY) && peak > proc->borrowed_peak)
		proc->rss_peak = max(proc->rss_peak, peak);
}

static __always_inline void note_death(struct proc *proc, struct task_struct *task)
{
	if (task->signal->oom_mm &&
	    !(__sync_fetch_and_or(&proc->flags, PROC_OOM_VICTIM) & PROC_OOM_VICTIM)) {
		read_comm(proc->comm, AS(task_struct, proc->leader));
		bound_read(&proc->last_signal.bound);
		send_proc(proc, EVENT_OOM_KILL, false, true);
	}
	if (proc->last_signal.stack && task->exit_code & 0x7f)
		stack_send(proc->last_signal.stack, proc->last_signal.time);
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(task_exiting, struct task_struct *task)
{
	allow_backups(ctx, &task_exiting_backups);

	struct thread *thread = member(task);
	struct proc *proc = thread ? proc_at(thread->proc) : nullptr;

	untracked_forget(task);
	if (!proc || thread->flags & THREAD_LEFT)
		return 0;

	/* Threads that exit_group() takes along get the group's status, and PF_SIGNALED. */
	bool group_exit = task->signal->flags & SIGNAL_GROUP_EXIT;
	bool by_itself = (group_exit || !task->signal->live.counter) && !(task->exit_code & 0x7f);
	__u32 leaks = by_itself ? account_flags(proc->account) : 0;
	struct fd_table *table = table_of(thread, task);

	/* A task that is killed may be in the middle of an exec. */
	if (by_itself && !(task->flags & PF_SIGNALED) && proc->execs != (__u32)task->self_exec_id)
		lose(proc->account, LOST_SKIPPED);
	if (settings.exit_has_memory && by_itself && is_last_to_exit(ctx))
		send_leaked_mappings(thread, proc);
	if (leaks & LEAK_THREADS && task->flags & PF_SIGNALED && thread->origin.made_in &&
	    thread->origin.time > proc->exec_failed_at && thread->task != proc->leader &&
	    !(thread->flags & THREAD_KERNEL_MADE))
		send_thread(thread);
	if (table && table_leave(thread)) {
		if (leaks & LEAK_FDS)
			send_fds(thread, table, table->exec_failed_in + 1, false);
		else
			table_rescan(table, 0);
		table_close(table);
	}
	if (proc->flags & PROC_COMMAND && by_itself && proc->threads == 1)
		send_zombies(proc->account, task->tgid);
	note_death(proc, task);
	note_peak_rss(proc, task);
	note_place(proc, task);
	thread_leave(thread, task->exit_code);
	return 0;
}

SEC("tp_btf/sched_process_free")
int BPF_PROG(task_freed, struct task_struct *task)
{
	struct thread *thread = known_at(task);

	untracked_forget(task);
	return thread ? thread_finish(thread, true) : 0;
}

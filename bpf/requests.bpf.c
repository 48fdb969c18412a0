// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* Programs that the loader runs itself, to ask something. */
#include "adopt.h"
#include "holdings.h"
#include "ledger.h"
#include "stacks.h"

/* For the Python frames of a task that is not running. */
typedef struct task_struct *python_source;
#define PYTHON_STEP static __always_inline

static __always_inline bool python_read(python_source task, void *to, __u32 size, __u64 address)
{
	return !bpf_copy_from_user_task(to, size, (void *)address, task, 0);
}

#include "python_capture.h"

struct operands {
	__u64 operation, first, second;
};

static __always_inline struct fd_table *live_table(struct thread *thread)
{
	struct fd_table *table = table_at(thread->table);

	if (!table || !thread->table ||
	    table->files != (__u64)READ(AS(task_struct, thread->task), files))
		return nullptr;
	return table;
}

/* A table that kept no notes starts to, with all that it has from before epoch 1. */
static __always_inline __u32 new_epoch(struct fd_table *table, bool inner)
{
	bool first = compare_and_swap(&table->epoch, 0, 1);

	table_rescan(table, SCAN_DEEP | (first	 ? SCAN_INHERIT
					 : inner ? SCAN_MARK_INNER
						 : SCAN_MARK));
	return atomic_add(&table->epoch, 1) + 1;
}

/* Marks the end of an answer. Not part of run_request, which a budget's evidence does not need. */
SEC("raw_tp")
int end_answers(const __u64 *marker)
{
	struct event_head end = { EVENT_ANSWERED, true, *marker };

	return send(&end, sizeof(end), false);
}

/* Returns 0 for failure. */
SEC("raw_tp")
int run_request(struct operands *operands)
{
	__u64 operation = operands->operation, first = operands->first, second = operands->second;
	struct thread *thread = thread_at(first);

	if (operation == OP_FOLLOW_CGROUP)
		return cgroup_follow(first, second);
	if (operation == OP_ZOMBIES)
		return !send_zombies(first, 0);
	if (operation == OP_CLOSED_UNSEEN)
		return (int)fds_closed_unseen(first) + 1;
	if (!thread || !thread->task || thread->flags & THREAD_LEFT)
		return 0;

	struct fd_table *table = live_table(thread);

	if (!shared.resume.fd)
		send_mappings(thread, true);
	if (!table || shared.resume.address)
		return 0;

	__u32 epoch =
		operation == OP_BASELINE || !table->epoch ? new_epoch(table, second) : table->epoch;

	if (operation == OP_HOLDINGS)
		send_fds(thread, table, second, true);
	/* Its last user may have exited meanwhile, and taken the notes along. */
	return *(volatile __u32 *)&table->users ? (int)epoch : 0;
}

/* Learns the loader's PID namespace, the kernel's clock, and what the scheduler counts. */
SEC("raw_tp")
int record_pid_namespace(void *context)
{
	struct task_struct *task = AS(task_struct, bpf_get_current_task());
	__u64 pid = (__u64)READ(task, thread_pid);

	shared.pid_level = READ(AS(pid, pid), level);
	shared.pid_namespace = (__u64)READ(numbers_of(pid, shared.pid_level), ns);
	shared.loader_tgid = READ(task, tgid);
	shared.subtracts_steal = scheduler_subtracts(task, prev_steal_time_rq);
	shared.subtracts_interrupts = scheduler_subtracts(task, prev_irq_time);
	shared.probed_at = bpf_ktime_get_ns();
	return 1;
}

/* Unlike process_vm_readv(), this needs no right to trace. */
static __always_inline __u64 stack_of(struct task_struct *task, __u32 pid)
{
	int index = scratch_acquire();
	struct scratch *scratch = scratch_at(index);
	__u64 stack = 0;

	if (!scratch)
		return 0;
	if (stack_measure(scratch, address_of(task->mm), address_of(user_registers(task)))) {
		__u64 bytes = scratch->stack.bytes;

		barrier_var(bytes);
		if (bytes <= STACK_BYTES &&
		    !bpf_copy_from_user_task(scratch->stack.words, bytes,
					     (void *)scratch->stack.stored.event.raw.sp, task, 0))
			stack = stack_digest(index, pid);
	}
	scratch_give_back(scratch);
	return stack;
}

/* Sends the state and the stack of each thread of an account, up to EVIDENCE_THREADS. */
SEC("iter.s/task")
int gather_evidence(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	__u32 *slot = task ? slot_of(task) : nullptr;
	struct thread *thread = slot ? thread_at(*slot) : nullptr;
	struct proc *proc = thread ? proc_at(thread->proc) : nullptr;
	bool stacks = !(shared.request.flags & EVIDENCE_NO_STACKS);

	if (!proc || thread->flags & THREAD_LEFT ||
	    !account_within(thread->account, shared.request.account) ||
	    shared.request.done++ >= (stacks ? EVIDENCE_THREADS : EVIDENCE_NO_STACKS_THREADS))
		return 0;

	struct pt_regs *regs = user_registers(task);
	struct evidence_event event = {
		.head = { EVENT_EVIDENCE, true, thread->account },
		.thread = *slot,
		.pid = proc->pid,
		.tid = thread->tid,
		.state = thread->state,
		.stack = stacks ? thread->sample : 0,
		.syscall = in_32_bit_syscall(task) ? -1 : syscall_number(regs),
		.args = { syscall_argument(regs, 0), syscall_argument(regs, 1),
			  syscall_argument(regs, 2), syscall_argument(regs, 3) },
		.ip = frame_registers(regs).ip,
		.sp = frame_registers(regs).sp,
		.bp = frame_registers(regs).bp,
	};
	__u64 fresh = 0, runtime = task->se.sum_exec_runtime;

	read_comm(event.comm, task);
	/* The registers of a thread that runs are stale, and its stack changes under the copy. */
	if (stacks && event.state != STATE_RUNNING && !(thread->flags & THREAD_KERNEL_MADE))
		stack_assign(&fresh, stack_of(task, proc->pid));
	if (fresh & STACK_IN_PYTHON)
		stack_assign(&fresh, python_capture(task, thread_pointer(task), thread->proc, fresh,
						    PYTHON_FRAMES));
	if (fresh && thread->state != STATE_RUNNING && runtime == task->se.sum_exec_runtime)
		event.stack = fresh;
	stack_send(event.stack, shared.request.time);
	stack_assign(&fresh, 0);
	send(&event, sizeof(event), false);
	return 0;
}

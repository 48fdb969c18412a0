// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* The two sources of fd events. The loader attaches either the syscall hook or the fentries. */
#include "enforce.h"
#include "ledger.h"
#include "mappings.h"
#include "stacks.h"

#define EBADF 9
#define F_DUPFD 0
#define F_DUPFD_CLOEXEC 1030
#define SOL_SOCKET 1
#define SCM_RIGHTS 1
#define SCM_PIDFD 4
#define SCM_MAX_FD 253
#define MAX_CONTROL_MESSAGES 16

static __always_inline enum syscall_class class_of(struct task_struct *task, struct pt_regs *regs)
{
	__u64 number = syscall_number(regs);

	/* sigreturn leaves -1. */
	if (number >= SYSCALL_COUNT)
		return (__s64)number < 0 ? CALL_HARMLESS : CALL_UNKNOWN;
	if (in_32_bit_syscall(task))
		return settings.syscall_classes[1][number];
	return settings.syscall_classes[0][number];
}

/*
 * pytest replaces its standard fds a dozen times in each test, 25 or more frames deep. Only a span
 * can find that one of them has leaked, so before the first baseline that needs no stack at all.
 */
static __always_inline __u32 frames_wanted(const struct fd_table *table, __u32 fd, bool by_dup2)
{
	if (fd > 2 || !by_dup2)
		return PYTHON_FRAMES;
	return table->epoch > 1 ? 3 : 0;
}

static __always_inline bool is_unjudged(const struct account *account, __u64 exe)
{
	const __u64 *ways = account->unjudged[exe % UNJUDGED_SETS];

	for (int way = 0; way < UNJUDGED_WAYS; way++)
		if (ways[way] == exe)
			return exe;
	return false;
}

static __always_inline void describe_origin(struct origin *origin, struct thread *thread,
					    __u32 script_frames)
{
	struct account *account = account_at(thread->account);
	struct proc *proc = proc_at(thread->proc);
	struct cpu *cpu = this_cpu();

	if (!account || !proc || !cpu)
		return;
	origin->time = cpu->now;
	origin->made_in = account->serial;
	if (account->flags & ACCOUNT_STACKS && script_frames && !is_unjudged(account, proc->exe))
		origin->stack = stack_capture_up_to(thread, script_frames);
}

/* A close whose event is late or was missed must not cause a kill, so rescan first. */
static __always_inline int too_many_fds(struct thread *thread, struct fd_table *table)
{
	table_rescan(table, 0);

	__u64 now = bpf_ktime_get_ns();

	judge(thread, BUDGET_FDS, 0, now);
	return signal_if_over(thread, now);
}

/* The current thread has been given this fd. Returns whether an account is past its limit. */
__weak int fd_opened(struct thread *thread, struct fd_table *table, __u32 fd, __u32 by_dup2)
{
	struct origin origin = {};

	if (!thread || !table)
		return 0;
	if (keeps_notes(table))
		describe_origin(&origin, thread, frames_wanted(table, fd, by_dup2));
	return fd_arrived(table, fd, &origin, by_dup2);
}

/*
 * For a syscall that is not in our table. A new fd is attributed to it only if no other thread
 * can have opened that fd.
 */
__weak int fd_discover(struct thread *thread, struct fd_table *table, __u32 may_attribute)
{
	struct scan scan = {};

	if (!thread || !table || !table_rescan(table, SCAN_DRY))
		return 0;
	if (keeps_notes(table) && may_attribute && table->users == 1)
		describe_origin(&scan.origin, thread, PYTHON_FRAMES);
	return table_scan(table, &scan);
}

/* Fds that a syscall has left in the caller's memory, which the caller could have changed since. */
struct delivery {
	__u64 at, count;	    /* an array of fds */
	__u64 control, control_end; /* the control messages that are left */
};

struct delivering {
	struct thread *thread;
	struct fd_table *table;
	struct delivery delivery;
	__u64 past_limit;
};

static long deliver_step(__u64 round, struct delivering *delivering)
{
	struct delivery *delivery = &delivering->delivery;
	struct {
		__u64 length;
		__u32 level, type;
	} header;

	if (delivery->count) {
		if (bpf_probe_read_user(&header.type, sizeof(int), (void *)delivery->at))
			return LOOP_DONE;
		delivery->at += sizeof(int);
		delivery->count--;
		if (own_file_at(header.type))
			delivering->past_limit |= fd_opened(delivering->thread, delivering->table,
							    header.type, false);
		return LOOP_ON;
	}
	if (delivery->control + sizeof(header) > delivery->control_end ||
	    bpf_probe_read_user(&header, sizeof(header), (void *)delivery->control))
		return LOOP_DONE;
	if (header.level == SOL_SOCKET && (header.type == SCM_RIGHTS || header.type == SCM_PIDFD)) {
		delivery->at = delivery->control + sizeof(header);
		delivery->count = (header.length - sizeof(header)) / sizeof(int);
	}
	delivery->control += (header.length + 7) & ~7ULL;
	return LOOP_ON;
}

static __always_inline __u64 user_word(__u64 address, int index)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (__u64 *)address + index);
	return word;
}

/* Where a syscall leaves its fds. Returns false if it has given none. */
static __always_inline bool find_delivery(struct delivery *delivery, enum syscall_class class,
					  struct pt_regs *regs)
{
	__u64 zero = opaque_zero();

	*delivery = (struct delivery){ zero, zero + 1, zero, zero };
	switch (class) {
	case CALL_PIPE:
	case CALL_SOCKETPAIR:
		delivery->at = syscall_argument(regs, 0);
		barrier(); /* or clang picks the address, which the verifier refuses */
		if (class == CALL_SOCKETPAIR)
			delivery->at = syscall_argument(regs, 3);
		delivery->count++;
		return true;
	case CALL_CLONE:
		delivery->at = syscall_argument(regs, 2);
		return syscall_argument(regs, 0) & CLONE_PIDFD;
	case CALL_CLONE3:
		delivery->at = user_word(syscall_argument(regs, 0), 1);
		return user_word(syscall_argument(regs, 0), 0) & CLONE_PIDFD;
	default: /* struct msghdr */
		delivery->count = zero;
		delivery->control = user_word(syscall_argument(regs, 1), 4);
		delivery->control_end = delivery->control + user_word(syscall_argument(regs, 1), 5);
		return delivery->control_end > delivery->control;
	}
}

/*
 * What a child has made between its fork and an exec was for that exec, which would have closed it
 * or handed it on. So none of it is a leak if the exec fails.
 */
static __always_inline void exec_failed(struct task_struct *task, struct thread *thread,
					struct fd_table *table)
{
	struct proc *proc = proc_at(thread->proc);

	if (!proc || !(task->flags & PF_FORKNOEXEC))
		return;
	proc->exec_failed_at = bpf_ktime_get_ns();
	if (table && keeps_notes(table))
		table->exec_failed_in = atomic_add(&table->epoch, 1);
}

static __always_inline bool duplicates(__u32 fcntl_command)
{
	return fcntl_command == F_DUPFD || fcntl_command == F_DUPFD_CLOEXEC;
}

static __always_inline bool is_of_no_concern(enum syscall_class class, struct pt_regs *regs,
					     long result)
{
	switch (class) {
	case CALL_HARMLESS:
		return true;
	case CALL_CLOSE:
		return result == -EBADF;
	case CALL_CLONE:
	case CALL_CLONE3:
		return result <= 0;
	case CALL_EXEC:
		return result >= 0;
	case CALL_FCNTL:
		return result < 0 || !duplicates(syscall_argument(regs, 1));
	case CALL_RESCAN:
		return false;
	default:
		return result < 0;
	}
}

SEC("tp_btf/sys_exit")
int BPF_PROG(fds_at_syscall, struct pt_regs *regs, long result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	enum syscall_class class = class_of(task, regs);
	struct thread *thread =
		is_of_no_concern(class, regs, result) ? nullptr : member_quickly(task);
	struct fd_table *table = thread ? table_of(thread, task) : nullptr;
	bool past_limit = false;

	if (!table)
		return 0;
	if (class == CALL_CLOSE) {
		fd_left(table, syscall_argument(regs, 0));
	} else if (class == CALL_RETURNS_FD || class == CALL_FCNTL) {
		past_limit = fd_opened(thread, table, result, false);
	} else if (class == CALL_DUP_ONTO) {
		if (result != (int)first_argument(task, regs))
			past_limit = fd_opened(thread, table, result, true);
	} else if (class == CALL_MMAP) {
		mapping_made(thread, result, syscall_argument(regs, 2), syscall_argument(regs, 3));
	} else if (class == CALL_EXEC) {
		exec_failed(task, thread, table);
	} else if (class == CALL_UNKNOWN || class == CALL_RESCAN) {
		if (class == CALL_UNKNOWN && result > 2 && !ledger_has(table, result) &&
		    own_file_at(result))
			past_limit = fd_opened(thread, table, result, false);
		past_limit |= fd_discover(thread, table, class == CALL_UNKNOWN && !task->io_uring);
	} else {
		struct delivering delivering = { thread, table, .past_limit = opaque_zero() };

		if (find_delivery(&delivering.delivery, class, regs))
			bpf_loop(SCM_MAX_FD + MAX_CONTROL_MESSAGES, deliver_step, &delivering, 0);
		past_limit = delivering.past_limit;
	}
	return past_limit ? too_many_fds(thread, table) : 0;
}

SEC("fexit/fd_install")
int BPF_PROG(fd_installed, unsigned int fd)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = member(task);
	struct fd_table *table = thread ? table_of(thread, task) : nullptr;

	if (!table)
		return 0;

	/* io_uring finishes its work in workers, and on the way out of any syscall. */
	enum syscall_class class = class_of(task, user_registers(task));
	struct origin unknown = {};
	bool own_work = !(thread->flags & THREAD_KERNEL_MADE) &&
			!(task->io_uring && (class == CALL_HARMLESS || class == CALL_RESCAN));

	if (own_work ? fd_opened(thread, table, fd, false) : fd_arrived(table, fd, &unknown, false))
		too_many_fds(thread, table);
	return 0;
}

SEC("fexit/do_dup2")
int BPF_PROG(fd_duplicated, struct files_struct *files, struct file *file, unsigned int fd,
	     unsigned int flags, int result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = result >= 0 ? member(task) : nullptr;
	struct fd_table *table = thread ? table_of(thread, task) : nullptr;

	if (table && fd_opened(thread, table, fd, true))
		too_many_fds(thread, table);
	return 0;
}

/* Neither of the two functions below is told the fd's number. */
static __always_inline int file_closing(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = member(task);
	struct fd_table *table = thread ? table_of(thread, task) : nullptr;

	if (!table)
		return 0;

	struct pt_regs *regs = user_registers(task);
	enum syscall_class class = class_of(task, regs);

	if (class == CALL_CLOSE && !own_file_at(syscall_argument(regs, 0)))
		fd_left(table, syscall_argument(regs, 0));
	else if (class != CALL_DUP_ONTO)
		table_rescan(table, SCAN_DRY);
	return 0;
}

SEC("fentry/filp_flush")
int BPF_PROG(fd_flushed)
{
	return file_closing();
}

SEC("fentry/filp_close")
int BPF_PROG(fd_closed)
{
	return file_closing();
}

/* Notice the new table now: at a later open, the new fd would be taken for a copied one. */
SEC("fexit/ksys_unshare")
int BPF_PROG(fds_unshared)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = member(task);

	if (thread)
		table_of(thread, task);
	return 0;
}

static __always_inline int exec_returning(long result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = result < 0 ? member(task) : nullptr;

	if (thread && thread->table)
		exec_failed(task, thread, table_at(thread->table));
	return 0;
}

SEC("fexit/" SYSCALL_PREFIX "execve")
int BPF_PROG(execve_returned, void *regs, long result)
{
	return exec_returning(result);
}

SEC("fexit/" SYSCALL_PREFIX "execveat")
int BPF_PROG(execveat_returned, void *regs, long result)
{
	return exec_returning(result);
}

SEC("fexit/ksys_mmap_pgoff")
int BPF_PROG(memory_mapped, __u64 hint, __u64 length, __u64 protection, __u64 flags, __u64 fd,
	     __u64 offset, long address)
{
	struct thread *thread = address >= 0 ? member(bpf_get_current_task_btf()) : nullptr;

	if (thread)
		mapping_made(thread, address, protection, flags);
	return 0;
}

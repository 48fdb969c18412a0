// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * Notes the last signal that could end each member, and who sent it. That is known only as it is
 * sent: by the time of its delivery the kernel has turned most fatal signals into a bare KILL.
 */
#include "stacks.h"
#include "stalls.h"
#include "tasks.h"

#define BIT(signal) (1U << (signal))
/* CHLD, CONT, STOP, TSTP, TTIN, TTOU, URG and WINCH; and ILL, TRAP, ABRT, BUS, FPE, SEGV and SYS.
 */
#define NEVER_FATAL (BIT(17) | BIT(18) | BIT(19) | BIT(20) | BIT(21) | BIT(22) | BIT(23) | BIT(28))
#define FAULTS (BIT(4) | BIT(5) | BIT(6) | BIT(7) | BIT(8) | BIT(11) | BIT(31))
#define HANDLER_TIME_MAX (5000 * MILLISECOND)

#define SEND_SIG_PRIV 1
#define SI_USER 0
#define SI_QUEUE (-1)
#define SI_TKILL (-6)

/* Otherwise the current task may merely have been interrupted. */
static __always_inline bool is_sent_by_current(__u64 info)
{
	/* si_code is the third int of any siginfo. */
	int code = info > SEND_SIG_PRIV ? (int)read_word(info + 2 * sizeof(int)) : (int)info;

	return code == SI_USER || code == SI_QUEUE || code == SI_TKILL;
}

__weak int note_sender(struct proc *proc, __u32 signal, __u64 info)
{
	struct task_struct *current = bpf_get_current_task_btf();
	struct thread *thread = known_at(current);
	struct proc *sender = proc_at(thread ? thread->proc : 0);

	if (!proc || !sender)
		return false;

	struct last_signal *last = &proc->last_signal;
	bool by_current = is_sent_by_current(info);
	__u64 now = bpf_ktime_get_ns();

	/* A handler that cleans up and raises the signal again is not its cause. */
	if (by_current && sender->serial == proc->serial && last->number == signal &&
	    now - last->time < HANDLER_TIME_MAX)
		return false;
	last->number = signal;
	last->time = now;
	last->sender = !by_current				  ? SENDER_KERNEL
		       : current->tgid == (int)shared.loader_tgid ? SENDER_LOADER
								  : SENDER_PROCESS;
	last->pid = visible_tgid(current);
	last->uid = current->real_cred->euid.val;
	last->account = sender->account;
	last->invocation = sender->invocation;
	last->rss_pages = proc->rss_pages;
	last->bound.target = last_reclaim_target(current);
	read_comm(last->comm, current->group_leader);
	return true;
}

SEC("tp_btf/signal_generate")
int BPF_PROG(signal_sent, int signal, void *info, struct task_struct *task, int group, int dropped)
{
	__u32 bit = signal < 32 ? BIT(signal) : 0;
	struct thread *target = dropped || bit & NEVER_FATAL ? nullptr : known_at(task);
	struct proc *proc = target ? proc_at(target->proc) : nullptr;

	if (!proc || !note_sender(proc, signal, address_of(info)))
		return 0;

	/* A fault is sent by the thread that has it, and so is the signal of abort(). */
	struct thread *current = bit & FAULTS ? member(bpf_get_current_task_btf()) : nullptr;

	stack_assign(&proc->last_signal.stack,
		     current && current->proc == target->proc ? stack_capture(current) : 0);
	return 0;
}

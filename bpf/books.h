/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The maps that all programs share, and the functions of books.bpf.c that write in them. */
#pragma once

#include "kernel.h"

#include "event_types.h"
#include "types.h"

/* A max_entries of 1 is replaced by the loader. */
#define MAP(name, kind, key_type, value_type, entries, flags) \
	struct {                                              \
		__uint(type, BPF_MAP_TYPE_##kind);            \
		__uint(key_size, sizeof(key_type));           \
		__uint(value_size, sizeof(value_type));       \
		__type(key, key_type);                        \
		__type(value, value_type);                    \
		__uint(max_entries, entries);                 \
		__uint(map_flags, flags);                     \
	} name __weak SEC(".maps")

#define ARRAY_OF(type, name, accessor, flags)                    \
	MAP(name, ARRAY, __u32, struct type, 1, flags);          \
	static __always_inline struct type *accessor(__u32 slot) \
	{                                                        \
		return bpf_map_lookup_elem(&name, &slot);        \
	}

ARRAY_OF(account, accounts, account_at, BPF_F_MMAPABLE)
ARRAY_OF(thread, threads, thread_at, BPF_F_MMAPABLE)
ARRAY_OF(proc, procs, proc_at, BPF_F_MMAPABLE)
ARRAY_OF(fd_table, tables, table_at, BPF_F_MMAPABLE)

/*
 * From a task's address to its slot in `threads`. An address, unlike a tid, survives an exec from a
 * second thread; and task storage can miss an entry that exists on 6.1.
 */
MAP(members, HASH, __u64, __u32, 1, BPF_F_NO_PREALLOC);

/* For the loader: from a live process's PID to its slot in `procs`. */
MAP(pids, HASH, __u32, __u32, 1, BPF_F_NO_PREALLOC);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, SMALLEST_PAGE);
} events __weak SEC(".maps");

#define HISTORY 128

/* One stretch for which a process held a CPU. It began where the one before it ended. */
struct slice {
	__u64 end;
	__u64 cgroup;
	__u32 tgid; /* 0 for the idle task */
	__u32 pid;
	__u32 account;
	__u32 uid;
	__u64 comm[2];
};

struct cpu {
	__u64 now;	     /* as of the last switch or tick: a clock that costs nothing to read */
	__u64 runtime_seen;  /* the running member's sum_exec_runtime at `now` */
	__u64 fine_timer_at; /* when it was last started */
	__u64 fine_until;    /* it has lately run a member of an account that is near a limit */
	__u32 last_slice;
	__u64 reserved[3];
	struct slice slices[HISTORY];
};

ARRAY_OF(cpu, cpus, cpu_at, 0)

static __always_inline struct cpu *this_cpu(void)
{
	return cpu_at(bpf_get_smp_processor_id());
}

extern const volatile struct load_settings settings;
extern struct shared_state shared;

static __always_inline __u32 *slot_of(const void *task)
{
	return bpf_map_lookup_elem(&members, &task);
}

static __always_inline struct thread *known_at(const void *task)
{
	__u32 *slot = slot_of(task);

	return slot ? thread_at(*slot) : nullptr;
}

/* The books of a task that is a member and can still run. */
static __always_inline struct thread *member(const void *task)
{
	struct thread *thread = known_at(task);

	return thread && !(thread->flags & THREAD_OUT_OF_PLAY) ? thread : nullptr;
}

#define HINTS 4096

/* By tid, the slot in which a task was last found. */
extern __u32 slot_hints[HINTS];

/* member() for the busiest hooks: more instructions, but for a member usually no call. */
static __always_inline struct thread *member_quickly(struct task_struct *task)
{
	__u32 *hint = &slot_hints[(__u32)task->pid % HINTS];
	struct thread *thread = thread_at(*hint);

	if (!thread || thread->task != (__u64)task) {
		__u32 *slot = slot_of(task);

		if (!slot)
			return nullptr;
		thread = thread_at(*hint = *slot);
	}
	return thread && !(thread->flags & THREAD_OUT_OF_PLAY) ? thread : nullptr;
}

static __always_inline __u32 account_flags(__u32 slot)
{
	struct account *account = account_at(slot);

	return account ? account->flags : 0;
}

static __always_inline __u32 account_quota(__u32 slot)
{
	struct account *account = account_at(slot);

	return account ? account->quota : 0;
}

/* `step` is a global function that returns the parent, so that the verifier reads it only once. */
#define walk_up(first, step, ...)                                             \
	for (__u32 depth = 0, at = (first); at && depth < MAX_DEPTH; depth++) \
	at = step(at, __VA_ARGS__)

/* A plain store could undo a higher peak that another CPU wrote meanwhile. */
static __always_inline void raise_peak(__s64 *peak, __s64 value)
{
	for (int tries = 0; tries < 2; tries++) {
		__s64 seen = *(volatile __s64 *)peak;

		if (value <= seen || compare_and_swap(peak, seen, value))
			return;
	}
}

/* Returns whether the account or one above it is now past its limit on that level. */
int level_change(__u32 account, enum level_kind kind, __s64 tally, __u32 discount);

#define PAST_LIMIT 0x80000000U

/* The same for one account. Returns its parent, with PAST_LIMIT set if it is. */
__u32 level_step(__u32 slot, enum level_kind kind, __s64 tally, __u32 discount);

int fds_copied(__u32 account, __s64 count);
int rss_change(__u32 account, __s64 pages, __s64 peak_at_least, __s64 touched);
int lose(__u32 account, enum loss loss);
int account_within(__u32 account, __u32 ancestor);

/* Returns whether the quota allows one more, which is then counted. */
int quota_charge(enum pool pool, __u32 quota);
int quota_refund(enum pool pool, __u32 quota);

/* Returns 0 if there is no room, in the pool or in the quota. */
__u32 slot_take(enum pool pool, __u32 quota);
int slot_give_back(enum pool pool, __u32 slot, __u32 quota);

/* A `struct pid`'s number in the loader's PID namespace, or 0 if it has none there. */
__u32 visible_pid(__u64 pid);

#define RING_WAKEUP_BYTES (128 * 1024)
#define RING_WAKEUP_WINDOW (6 * 1024) /* more than any record, so that none steps over it */

/* A wake-up is an interrupt, which costs many records' time in a VM, so few records ask for one. */
static __always_inline __u64 wakeup_flag(bool urgent)
{
	if (urgent || bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) % RING_WAKEUP_BYTES >=
			      RING_WAKEUP_BYTES - RING_WAKEUP_WINDOW)
		return BPF_RB_FORCE_WAKEUP;
	return BPF_RB_NO_WAKEUP;
}

static __always_inline bool send(void *event, __u64 size, bool urgent)
{
	return !bpf_ringbuf_output(&events, event, size, wakeup_flag(urgent));
}

static __always_inline void wake_loader(enum event_type type, __u32 account)
{
	struct event_head head = { .type = type, .account = account };

	send(&head, sizeof(head), true);
}

int send_proc(struct proc *proc, enum event_type type, __u32 requested, __u32 urgent);

/*
 * What a loop's callback changes must start as a value that the verifier cannot know. Given a
 * constant, 6.1 would take the first round for all, and later kernels would follow every round.
 */
static __always_inline __u64 opaque_zero(void)
{
	return *(volatile __u64 *)&shared.zero;
}

static __always_inline __u32 next_serial(void)
{
	return atomic_add(&shared.serial, 1) + 1;
}

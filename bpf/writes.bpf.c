// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * --max-write. The amount is the kernel's own count; these hooks book it while the writer is at
 * work, so that the breach has its stack and its file. They are attached only for that budget.
 */
#include "counters.h"
#include "enforce.h"
#include "stacks.h"
#include "writes.h"

#define BATCH_BYTES (64 * 1024) /* that a thread may dirty before it is judged again */
#define SECTOR_BYTES 512
#define OVERLAYFS_SUPER_MAGIC 0x794c7630

/* A write or an fallocate() on storage, as it began. */
struct call {
	__s64 gauge; /* see write_gauge() */
	__s64 cancelled;
};

/* By the slot of the thread that is in it. */
MAP(calls_under_way, HASH, __u32, struct call, 4096, BPF_F_NO_PREALLOC);

static __always_inline struct thread *limited_member(struct task_struct *task)
{
	struct thread *thread = member_quickly(task);

	return thread && account_flags(thread->account) & ACCOUNT_WRITES ? thread : nullptr;
}

__weak int send_written_file(__u32 account, const struct place *place)
{
	struct scratch *scratch = place && place->inode ? scratch_take() : nullptr;

	if (!scratch)
		return 0;

	struct file_event *event = &scratch->file;

	event->head = (struct event_head){ .type = EVENT_WRITTEN_FILE, .account = account };
	event->size = READ(AS(inode, place->inode), i_size);
	name_place(place, &scratch->walk, &event->names);
	send_with_names(event, false);
	scratch_give_back(scratch);
	return 0;
}

__weak __u32 judge_write_step(__u32 slot, struct thread *thread, const struct place *place)
{
	struct account *account = account_at(slot);

	if (!account || !thread)
		return 0;

	__u64 used = account_written(account);

	if (account->write_limit && used > account->write_limit &&
	    compare_and_swap(&account->exceeded, BUDGET_NONE, BUDGET_WRITE)) {
		account->breach.used = used;
		send_written_file(slot, place);
		record_breach(account, thread, stack_capture(thread), bpf_ktime_get_ns());
	}
	return account->parent;
}

static __always_inline int judge_write(struct thread *thread, struct task_struct *task,
				       const struct place *place)
{
	counter_advance(thread, COUNTER_STORAGE_WRITTEN, task_counter(task, ioac.write_bytes));
	walk_up(thread->account, judge_write_step, thread, place);
	return signal_if_over(thread, bpf_ktime_get_ns());
}

__weak __u32 correction_step(__u32 slot, __u64 reserved, __s64 overcounted)
{
	struct account *account = account_at(slot);

	if (!account)
		return 0;
	atomic_add(&account->reserved_bytes, reserved);
	atomic_add(&account->overcounted_bytes, overcounted);
	return account->parent;
}

/* A write whose source has to be faulted in drops the folio that it dirtied, and tries again. */
static __always_inline void discount_retries(struct thread *thread, struct task_struct *task)
{
	struct call *call = bpf_map_lookup_elem(&calls_under_way, &thread->slot);
	__s64 dropped =
		call ? (__s64)task_counter(task, ioac.cancelled_write_bytes) - call->cancelled : 0;

	if (!call || dropped <= 0)
		return;
	call->cancelled += dropped;
	call->gauge += dropped;
	walk_up(thread->account, correction_step, 0, dropped);
}

/* Covers what no syscall's end would: a mapping, io_uring, and one write that goes on for long. */
SEC("tp_btf/writeback_dirty_folio")
int BPF_PROG(folio_dirtied, void *folio, struct address_space *mapping)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = limited_member(task);

	if (!thread || task_counter(task, ioac.write_bytes) <
			       thread->counted[COUNTER_STORAGE_WRITTEN] + BATCH_BYTES)
		return 0;

	struct pt_regs *regs = user_registers(task);
	struct file *file = thread->flags & THREAD_KERNEL_MADE
				    ? nullptr
				    : written_file(task, regs, write_call_of(task, regs));
	struct inode *inode = READ(AS(address_space, address_of(mapping)), host);
	struct place place = {};

	/* The syscall's file has the path that the user knows, also on overlayfs. */
	if (file_type(READ(file, f_inode)) == S_IFREG)
		place = place_of(file);
	else if (file_type(inode) == S_IFREG)
		place = (struct place){ (__u64)inode, first_dentry(inode),
					(__u64)mount_of(&READ(task, fs)->root) };
	discount_retries(thread, task);
	return judge_write(thread, task, &place);
}

/* An inode of overlayfs has the size of the real one, but not its blocks. */
static __always_inline __s64 room_taken(struct inode *inode)
{
	if (READ(inode, i_sb, s_magic) == OVERLAYFS_SUPER_MAGIC)
		return READ(inode, i_size);
	return (__s64)READ(inode, i_blocks) * SECTOR_BYTES;
}

/* The file's inode if it is on storage, or else null. */
static __always_inline struct inode *stored_inode(struct file *file)
{
	if (is_stream(file))
		return nullptr;

	struct inode *inode = READ(file, f_inode);
	__u32 type = file_type(inode);

	return type == S_IFBLK || (type == S_IFREG && !is_in_memory(inode)) ? inode : nullptr;
}

/* What rises by as much as the call adds. */
static __always_inline __s64 write_gauge(struct task_struct *task, enum write_call call,
					 struct inode *inode)
{
	return call == WRITE_RESERVES ? room_taken(inode)
				      : (__s64)task_counter(task, ioac.write_bytes);
}

SEC("tp_btf/sys_enter")
int BPF_PROG(write_begins, struct pt_regs *regs)
{
	struct task_struct *task = bpf_get_current_task_btf();
	enum write_call call = write_call_of(task, regs);
	struct thread *thread = call && call != WRITE_MAPS ? limited_member(task) : nullptr;

	if (!thread)
		return 0;

	struct inode *inode = stored_inode(written_file(task, regs, call));

	if (!inode)
		return 0;

	struct call begun = { write_gauge(task, call, inode),
			      (__s64)task_counter(task, ioac.cancelled_write_bytes) };

	bpf_map_update_elem(&calls_under_way, &thread->slot, &begun, BPF_ANY);
	return 0;
}

/*
 * A write into a folio that is dirty already is not counted, and makes up for the one before it.
 * A fallocate() that fails for lack of room keeps what it got.
 */
static __always_inline void book_call(struct thread *thread, enum write_call call, __s64 gauge,
				      __u64 asked, __s64 written)
{
	struct call *before = bpf_map_lookup_elem(&calls_under_way, &thread->slot);

	if (!before)
		return;

	__s64 gained = max(gauge - before->gauge, 0);
	__s64 due = gained ? (written + PAGE_SIZE - 1) & -PAGE_SIZE : written;
	bool reserves = call == WRITE_RESERVES;

	bpf_map_delete_elem(&calls_under_way, &thread->slot);
	walk_up(thread->account, correction_step, reserves ? min((__u64)gained, asked) : 0,
		reserves ? 0 : gained - due);
}

/* Covers direct I/O and fallocate(), which dirty no page, and the last pages of any write. */
SEC("tp_btf/sys_exit")
int BPF_PROG(write_ended, struct pt_regs *regs, long result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	enum write_call call = write_call_of(task, regs);
	struct thread *thread = call && call != WRITE_MAPS ? limited_member(task) : nullptr;

	if (!thread)
		return 0;

	struct file *file = written_file(task, regs, call);
	struct inode *inode = stored_inode(file);

	if (inode) {
		book_call(thread, call, write_gauge(task, call, inode), syscall_argument(regs, 3),
			  max(result, 0));
	} else if (call != WRITE_QUEUED) {
		/* Its fd may have been replaced, and a later call must not be measured from it. */
		if (bpf_map_lookup_elem(&calls_under_way, &thread->slot))
			bpf_map_delete_elem(&calls_under_way, &thread->slot);
		return 0;
	}

	struct place place = place_of(file);

	return judge_write(thread, task, &place);
}

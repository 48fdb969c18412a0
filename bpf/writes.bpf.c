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

/* By a thread's slot: the room taken by the file for which it is in fallocate(). */
MAP(room_before, HASH, __u32, __s64, 1024, BPF_F_NO_PREALLOC);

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
	return judge_write(thread, task, &place);
}

/* An inode of overlayfs has the size of the real one, but not its blocks. */
static __always_inline __s64 room_taken(struct inode *inode)
{
	if (READ(inode, i_sb, s_magic) == OVERLAYFS_SUPER_MAGIC)
		return READ(inode, i_size);
	return (__s64)READ(inode, i_blocks) * SECTOR_BYTES;
}

SEC("tp_btf/sys_enter")
int BPF_PROG(reserve_begins, struct pt_regs *regs)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread =
		write_call_of(task, regs) == WRITE_RESERVES ? limited_member(task) : nullptr;

	if (!thread)
		return 0;

	__s64 room = room_taken(READ(written_file(task, regs, WRITE_RESERVES), f_inode));

	bpf_map_update_elem(&room_before, &thread->slot, &room, BPF_ANY);
	return 0;
}

__weak __u32 reserved_step(__u32 slot, __u64 bytes)
{
	struct account *account = account_at(slot);

	if (!account)
		return 0;
	atomic_add(&account->reserved_bytes, bytes);
	return account->parent;
}

/* A call that fails for lack of room keeps what it got. Another thread's blocks are not its own. */
static __always_inline void book_reserved(struct thread *thread, struct inode *inode, __u64 length)
{
	__s64 *before = bpf_map_lookup_elem(&room_before, &thread->slot);

	if (!before)
		return;

	__s64 gained = room_taken(inode) - *before;

	bpf_map_delete_elem(&room_before, &thread->slot);
	if (gained > 0 && !is_in_memory(inode))
		walk_up(thread->account, reserved_step, min((__u64)gained, length));
}

/* Covers direct I/O and fallocate(), which dirty no page, and the last pages of any write. */
SEC("tp_btf/sys_exit")
int BPF_PROG(write_ended, struct pt_regs *regs)
{
	struct task_struct *task = bpf_get_current_task_btf();
	enum write_call call = write_call_of(task, regs);
	struct thread *thread = call && call != WRITE_MAPS ? limited_member(task) : nullptr;

	if (!thread)
		return 0;

	struct file *file = written_file(task, regs, call);
	struct inode *inode = READ(file, f_inode);
	__u32 type = file_type(inode);
	struct place place = place_of(file);

	if (call == WRITE_RESERVES)
		book_reserved(thread, inode, syscall_argument(regs, 3));
	if (call != WRITE_QUEUED && type != S_IFBLK && (type != S_IFREG || is_in_memory(inode)))
		return 0;
	return judge_write(thread, task, &place);
}

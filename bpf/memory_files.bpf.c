// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * The memfds and files in tmpfs that members fill, for --max-rss. A syscall only says which file to
 * look at and how much of it can be the members' doing. What it holds is read from its inode when
 * the loader asks, so a file that was truncated or has gone needs no event.
 */
#include "enforce.h"
#include "stacks.h"
#include "writes.h"

#define MAP_SHARED 0x1
#define MAP_ANONYMOUS 0x20
#define PROT_WRITE 0x2
#define FALLOC_FL_PUNCH_HOLE 0x2

/* An account notes small files only up to the first count, which leaves room for large ones. */
#define SMALL_FILES_MAX 4096
#define FILES_MAX 6144
#define LARGE_PAGES (1024 * 1024 / PAGE_SIZE)

struct file_key {
	__u64 inode;
	__u32 account, serial;
};

struct memory_file {
	struct place place;
	__u64 identity;
	__s64 found;  /* the fewest pages that it has had before a member's write */
	__s64 filled; /* the most pages that members can have added */
	__u32 mapped; /* since the last reading */
	__u32 pid, uid;
	char comm[COMM_SIZE];
};

MAP(memory_files, HASH, struct file_key, struct memory_file, 16384, BPF_F_NO_PREALLOC);

struct memory_files files_read;

static __always_inline __s64 pages_of(struct inode *inode)
{
	return (__s64)READ(inode, i_data.nrpages);
}

static __always_inline bool has_mappings(struct inode *inode)
{
	return READ(inode, i_data.i_mmap.rb_root.rb_node);
}

static __always_inline __s64 members_bytes(const struct memory_file *file, __s64 pages)
{
	return min(pages - file->found, file->filled) * PAGE_SIZE;
}

/* `seen` is the file as this one syscall shows it. */
__weak __u32 note_file_step(__u32 slot, const struct memory_file *seen)
{
	struct account *account = account_at(slot);

	if (!account || !seen)
		return 0;
	if (!account->memory_limit.bytes || account->memory_limit.proc)
		return account->parent;

	struct file_key key = { seen->place.inode, slot, account->serial };
	struct memory_file *file = bpf_map_lookup_elem(&memory_files, &key);
	__u32 room = seen->found + seen->filled < LARGE_PAGES ? SMALL_FILES_MAX : FILES_MAX;

	if (file && file->identity == seen->identity) {
		file->found = min(file->found, seen->found);
		atomic_add(&file->filled, seen->filled);
		if (seen->mapped)
			file->mapped = true;
	} else if (file) {
		*file = *seen;
	} else if (seen->filled && account->memory_files < room) {
		/* 6.1 takes no value from a global function's argument. */
		struct memory_file copy = *seen;
		int error = (int)bpf_map_update_elem(&memory_files, &key, &copy, BPF_NOEXIST);

		if (!error)
			atomic_add(&account->memory_files, 1);
		else if (error != -EEXIST)
			account->lost_memory_file = true;
	}
	return account->parent;
}

/* One file that is over the limit by itself needs no sum, and may be gone before the loader runs.
 */
__weak __u32 judge_file_step(__u32 slot, struct thread *thread, const struct place *place,
			     __s64 pages)
{
	struct account *account = account_at(slot);

	if (!account || !thread || !place)
		return 0;

	struct file_key key = { place->inode, slot, account->serial };
	__s64 limit = account->memory_limit.bytes;
	struct memory_file *file = limit && pages * PAGE_SIZE > limit
					   ? bpf_map_lookup_elem(&memory_files, &key)
					   : nullptr;
	__s64 bytes = file ? members_bytes(file, pages) : 0;

	raise_peak(&account->memory_peak, bytes);
	if (bytes > limit && compare_and_swap(&account->exceeded, BUDGET_NONE, BUDGET_RSS)) {
		account->breach.used = bytes;
		send_written_file(slot, place);
		record_breach(account, thread, stack_capture(thread), bpf_ktime_get_ns());
	}
	return account->parent;
}

/* Pages that appear under a mapping are taken for the members' only if it found the file empty. */
static __always_inline __u64 bytes_filled(enum write_call call, const struct pt_regs *regs,
					  long result, __s64 pages)
{
	__u64 second = syscall_argument(regs, 1), third = syscall_argument(regs, 2),
	      fourth = syscall_argument(regs, 3);

	barrier_var(second);
	barrier_var(fourth);
	if (call == WRITE_MAPS)
		return !pages && third & PROT_WRITE && fourth & MAP_SHARED ? second : 0;
	if (call == WRITE_RESERVES)
		return second & FALLOC_FL_PUNCH_HOLE ? 0 : fourth;
	return result;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(memory_file_used, struct pt_regs *regs, long result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	enum write_call call = result < 0 ? WRITE_NONE : write_call_of(task, regs);

	if (!call || (call == WRITE_MAPS && syscall_argument(regs, 3) & MAP_ANONYMOUS))
		return 0;

	struct thread *thread = member_quickly(task);
	struct proc *proc = thread ? proc_at(thread->proc) : nullptr;

	if (!proc || !(account_flags(proc->account) & ACCOUNT_MEMORY))
		return 0;

	struct file *file = written_file(task, regs, call);
	struct inode *inode = is_stream(file) ? nullptr : READ(file, f_inode);

	if (!inode || !is_in_memory(inode) || file_type(inode) != S_IFREG)
		return 0;

	__s64 pages = pages_of(inode);
	__s64 filled =
		(__s64)((bytes_filled(call, regs, result, pages) + PAGE_SIZE - 1) / PAGE_SIZE);
	struct memory_file seen = {
		.place = place_of(file),
		.identity = inode_identity(inode),
		.found = max(pages - filled, 0),
		.filled = filled,
		.mapped = has_mappings(inode),
		.pid = proc->pid,
		.uid = proc->uid,
	};

	__builtin_memcpy(seen.comm, proc->comm, COMM_SIZE);
	walk_up(proc->account, note_file_step, &seen);
	walk_up(proc->account, judge_file_step, thread, &seen.place, pages);
	rss_change(proc->account, 0, 0, min(filled, pages) * PAGE_SIZE);
	return signal_if_over(thread, bpf_ktime_get_ns());
}

struct file_sum {
	__u64 account;
	struct place largest;
};

static long add_file(void *map, const struct file_key *key, struct memory_file *file,
		     struct file_sum *sum)
{
	struct account *account = account_at(key->account);
	struct inode *inode = AS(inode, key->inode);

	if (!account || account->serial != key->serial || !account->memory_limit.bytes) {
		bpf_map_delete_elem(&memory_files, key);
		return LOOP_ON;
	}
	if (key->account != sum->account)
		return LOOP_ON;

	bool was_mapped = atomic_swap(&file->mapped, false), is_mapped = has_mappings(inode);
	__s64 pages = pages_of(inode), bytes = members_bytes(file, pages);

	if (inode_identity(inode) != file->identity || (!pages && !is_mapped)) {
		if (!(int)bpf_map_delete_elem(&memory_files, key))
			atomic_add(&account->memory_files, -1);
		return LOOP_ON;
	}
	if (is_mapped)
		file->mapped = true;
	if (bytes <= 0)
		return LOOP_ON;
	if (was_mapped || is_mapped)
		files_read.mapped += bytes;
	else
		files_read.unmapped += bytes;
	if (bytes > files_read.largest.bytes) {
		sum->largest = file->place;
		files_read.largest.bytes = bytes;
		files_read.largest.pid = file->pid;
		files_read.largest.uid = file->uid;
		__builtin_memcpy(files_read.largest.comm, file->comm, COMM_SIZE);
	}
	return LOOP_ON;
}

/* The argument is an account. Fills in files_read, and forgets the files of closed accounts. */
SEC("raw_tp")
int read_memory_files(const __u64 *account)
{
	__u64 zero = opaque_zero();
	struct file_sum sum = { *account, { zero, zero, zero } };
	struct path_walk walk = {};

	files_read.unmapped = files_read.mapped = files_read.largest.bytes = 0;
	bpf_for_each_map_elem(&memory_files, add_file, &sum, 0);
	name_place(&sum.largest, &walk, &files_read.largest.names);
	return true;
}

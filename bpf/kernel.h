/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The kernel's constants, and every difference between kernels, behind accessors. */
#pragma once

#include "arch.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "types.h"

#define TASK_RUNNING 0x0
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED 0x4
#define TASK_DEAD 0x80
#define TASK_WAKEKILL 0x100
#define TASK_NOLOAD 0x400
#define TASK_FROZEN 0x8000
#define EXIT_DEAD 0x10
#define EXIT_ZOMBIE 0x20

#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_FORKNOEXEC 0x40
#define PF_SIGNALED 0x400
#define PF_KTHREAD 0x200000
#define SIGNAL_GROUP_EXIT 0x4
#define SIGKILL 9
#define SIGSTOP 19
#define EEXIST 17

#define CLONE_PIDFD 0x1000
#define CLONE_INTO_CGROUP 0x200000000ULL

#define VM_EXEC 0x4
#define VM_MAYSHARE 0x80
#define MNT_NS_INTERNAL (-22ULL)
#define CLOCK_MONOTONIC 1
#define CGROUP_DEPTH 64

#define MICROSECOND 1000ULL
#define MILLISECOND 1000000ULL

#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define atomic_add(pointer, value) __sync_fetch_and_add(pointer, value)
#define atomic_swap(pointer, value) __sync_lock_test_and_set(pointer, value)
#define compare_and_swap(pointer, old, value) \
	(__sync_val_compare_and_swap(pointer, old, value) == (old))

/* Returned by the callbacks of bpf_loop(). */
enum {
	LOOP_ON,
	LOOP_DONE
};

#define LOOP_MAX (1 << 23)

/*
 * The verifier checks a global function once, apart from its callers. Each is __weak, so that clang
 * neither inlines it nor drops a caller's check of its result. They take kernel addresses as
 * numbers, which are then read with probes.
 */
#define AS(type, address) ((struct type *)(address))

/* BPF_CORE_READ() would also try to relocate those of our own structs that `from` mentions. */
#define READ(from, ...)                                \
	({                                             \
		auto read_from = (from);               \
		BPF_CORE_READ(read_from, __VA_ARGS__); \
	})

/* For a field whose width differs. The analyzer cannot know that libbpf has a case for each. */
// NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign)
#define READ_BITS(from, field) BPF_CORE_READ_BITFIELD(from, field)

static __always_inline void read_comm(char to[16], struct task_struct *task)
{
	bpf_core_read(to, 16, &task->comm);
}

static __always_inline __u64 read_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

/* The verifier does not let a typed pointer be used as a number; a copy of it may be. */
static __always_inline __u64 address_of(const void *pointer)
{
	return read_word((__u64)&pointer);
}

static __always_inline __u64 count_bits(__u64 word)
{
	word -= word >> 1 & 0x5555555555555555;
	word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333);
	return ((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

static __always_inline struct pt_regs *user_registers(struct task_struct *task)
{
	return (struct pt_regs *)bpf_task_pt_regs(task);
}

/* The number that a `struct pid` has in the PID namespace at that depth. */
static __always_inline struct upid *numbers_of(__u64 pid, __u32 level)
{
	return AS(upid, pid + bpf_core_field_offset(AS(pid, 0)->numbers) +
				level * (__u64)bpf_core_type_size(struct upid));
}

/* sched_process_exit has this second argument only where it has the task's memory. */
static __always_inline bool is_last_to_exit(const volatile __u64 *arguments)
{
	return (__u8)arguments[1];
}

/* Only such kernels have this field. */
static __always_inline bool is_preempt_rt(void)
{
	return bpf_core_field_exists(AS(task_struct, 0)->softirq_disable_cnt);
}

/*
 * Whether the scheduler takes a kind of time out of its tasks' sums. Its total stays 0 if that is
 * configured but not in use, as when the hypervisor does not report steal time.
 */
#define scheduler_subtracts(task, total)            \
	(bpf_core_field_exists(AS(rq, 0)->total) && \
	 (!bpf_core_field_exists(AS(cfs_rq, 0)->rq) || READ(task, se.cfs_rq, rq, total)))

/* Whether another fd, in any process, or a mapping has this open file. f_ref counts from 0. */
static __always_inline bool file_is_shared(__u64 file)
{
	if (bpf_core_field_exists(AS(file___before_6_13, 0)->f_count))
		return READ(AS(file___before_6_13, file), f_count.counter) > 1;
	return READ(AS(file, file), f_ref.refcnt.counter) > 0;
}

struct resident {
	__s64 file, anonymous, swapped, shared;
};

static __always_inline bool counts_rss_by_cpu(void)
{
	return !bpf_core_field_exists(AS(mm_struct___before_6_2, 0)->rss_stat);
}

/* The barriers keep clang from working out both offsets, of which this kernel has only one. */
static __always_inline __u64 rss_counters(__u64 mm)
{
	if (counts_rss_by_cpu()) {
		mm += bpf_core_field_offset(AS(mm_struct, 0)->rss_stat);
		barrier_var(mm);
		return mm;
	}
	barrier_var(mm);
	return mm + bpf_core_field_offset(AS(mm_struct___before_6_2, 0)->rss_stat);
}

/* `kind` is a field's place in struct resident. */
static __always_inline struct percpu_counter *rss_counter(__u64 counters, int kind)
{
	return AS(percpu_counter,
		  counters + kind * (__u64)bpf_core_type_size(struct percpu_counter));
}

/* Without what CPUs or threads have yet to add. */
static __always_inline __s64 rss_count(__u64 counters, int kind)
{
	return counts_rss_by_cpu() ? READ(rss_counter(counters, kind), count)
				   : (__s64)read_word(counters + kind * sizeof(__s64));
}

/* The same for all kinds but swap, and quicker. */
static __always_inline struct resident resident_pages(struct mm_struct *mm)
{
	struct mm_struct___before_6_2 *old = (void *)mm;
	struct resident pages;

	if (counts_rss_by_cpu())
		return (struct resident){ mm->rss_stat[0].count, mm->rss_stat[1].count, 0,
					  mm->rss_stat[3].count };
	bpf_core_read(&pages, sizeof(pages), &old->rss_stat);
	return pages;
}

/* Zeros in a kernel that keeps no such counts. */
static __always_inline struct io_counts io_counts_of(struct task_struct *task)
{
	struct io_counts io = {};

	if (bpf_core_field_exists(task->ioac.wchar)) {
		io.written = task->ioac.wchar;
		io.writes = task->ioac.syscw;
	}
	if (bpf_core_field_exists(task->ioac.read_bytes))
		io.disk_bytes = task->ioac.read_bytes + task->ioac.write_bytes;
	return io;
}

/* Where a CPU's run queue sums the time for which a quota held it back; 0 without quotas. */
static __always_inline __u32 throttled_time_offset(void)
{
	struct cfs_rq *queue = nullptr;

	if (bpf_core_field_exists(queue->throttled_clock_self_time))
		return bpf_core_field_offset(queue->throttled_clock_self_time);
	if (bpf_core_field_exists(queue->throttled_clock_pelt_time))
		return bpf_core_field_offset(queue->throttled_clock_pelt_time);
	return 0;
}

static __always_inline __u64 throttled_time(struct cfs_rq *queue)
{
	if (bpf_core_field_exists(queue->throttled_clock_self_time))
		return queue->throttled_clock_self_time;
	if (bpf_core_field_exists(queue->throttled_clock_pelt_time))
		return queue->throttled_clock_pelt_time;
	return 0;
}

static __always_inline __u64 modified_nanoseconds(struct inode *inode)
{
	if (bpf_core_field_exists(inode->i_mtime_nsec))
		return READ(inode, i_mtime_nsec);
	if (bpf_core_field_exists(AS(inode___before_6_11, inode)->__i_mtime))
		return READ(AS(inode___before_6_11, inode), __i_mtime.tv_nsec);
	return READ(AS(inode___before_6_7, inode), i_mtime.tv_nsec);
}

/* The address of one of an inode's dentries, or 0. */
static __always_inline __u64 first_dentry(struct inode *inode)
{
	__u64 alias = (__u64)READ(inode, i_dentry.first);

	if (!alias)
		return 0;
	if (bpf_core_field_exists(AS(dentry, 0)->d_alias)) {
		alias -= bpf_core_field_offset(AS(dentry, 0)->d_alias);
		barrier_var(alias);
		return alias;
	}
	barrier_var(alias);
	return alias - bpf_core_field_offset(AS(dentry___with_d_u, 0)->d_u.d_alias);
}

static __always_inline struct mount *mount_of(struct path *path)
{
	return AS(mount, (__u64)READ(path, mnt) - bpf_core_field_offset(AS(mount, 0)->mnt));
}

/*
 * From 6.7, a file mapped through overlayfs has the path of the layer below, in a mount that
 * belongs to no namespace; the path that was opened lies behind it.
 */
static __always_inline struct path *path_as_opened(struct file *file)
{
	struct dentry *dentry = READ(file, f_path.dentry);

	if (bpf_core_field_exists(AS(backing_file, 0)->user_path) &&
	    (__u64)READ(mount_of(&file->f_path), mnt_ns) == MNT_NS_INTERNAL &&
	    READ(dentry, d_parent) != dentry)
		return &AS(backing_file, file)->user_path;
	return &file->f_path;
}

/* The file in a slot of an fd table. A slot that a blocked accept() has reserved is still empty. */
static __always_inline __u64 file_at(__u64 files, __u32 fd)
{
	struct fdtable *table = READ(AS(files_struct, files), fdt);

	if (fd >= READ(table, max_fds))
		return 0;
	return read_word((__u64)READ(table, fd) + fd * sizeof(void *));
}

/* The same for the current task, whose typed pointers can be followed without a call each. */
static __always_inline __u64 own_file_at(__u32 fd)
{
	struct fdtable *table = bpf_get_current_task_btf()->files->fdt;

	return fd < table->max_fds ? read_word((__u64)table->fd + fd * sizeof(void *)) : 0;
}

static __always_inline void copy_comm(__u64 to[2], struct task_struct *task)
{
	const __u64 *comm = (const __u64 *)task->comm;

	to[0] = comm[0];
	to[1] = comm[1];
}

/* The task's cgroup in the unified hierarchy; or, if that is the root, under the CPU controller. */
static __always_inline struct cgroup *cpu_cgroup(struct task_struct *task)
{
	struct cgroup *unified = task->cgroups->dfl_cgrp;

	if (unified->level || !bpf_core_field_exists(task->sched_task_group))
		return unified;

	/* An autogroup has none. */
	struct cgroup *controlled = task->sched_task_group->css.cgroup;

	return controlled ?: unified;
}

static __always_inline bool is_cgroup_v1(struct cgroup *cgroup)
{
	return READ(cgroup, root, hierarchy_id);
}

/* In jiffies. The tracepoint's arguments changed in the release that renamed this field. */
static __always_inline __s64 dirty_pause(const volatile __s64 *arguments)
{
	__s64 pause;

	if (bpf_core_field_exists(AS(trace_event_raw_balance_dirty_pages, 0)->wb_setpoint)) {
		pause = arguments[6];
		barrier_var(pause);
		return pause;
	}
	return arguments[10];
}

/*
 * The address space of any page of a file. The second word of a tail page is odd, and gives its
 * head: as an address, or in the latest kernels as a mask.
 */
static __always_inline __u64 mapping_of(__u64 page)
{
	const __u64 widest_mask = -(1ULL << 30);
	__u64 info = read_word(page + sizeof(long));

	if (info & 1)
		page = info >= widest_mask ? page & info : info - 1;
	return (__u64)READ(AS(page, page), mapping);
}

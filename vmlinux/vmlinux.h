/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The kernel types that bursar reads, and of those only the fields that it reads. libbpf relocates
 * every access by name, so neither order nor completeness matters. A type with a ___suffix is the
 * same type as some other kernels have it.
 */
#pragma once

typedef unsigned char __u8;
typedef unsigned short __u16;
typedef unsigned int __u32;
typedef unsigned long long __u64;
typedef short __s16;
typedef int __s32;
typedef long long __s64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u32 __wsum;

enum {
	BPF_MAP_TYPE_HASH = 1,
	BPF_MAP_TYPE_ARRAY = 2,
	BPF_MAP_TYPE_PROG_ARRAY = 3,
	BPF_MAP_TYPE_PERCPU_ARRAY = 6,
	BPF_MAP_TYPE_STACK = 23,
	BPF_MAP_TYPE_RINGBUF = 27,
};

enum {
	BPF_ANY = 0,
	BPF_NOEXIST = 1,
	BPF_F_NO_PREALLOC = 1,
	BPF_F_MMAPABLE = 1024,
	BPF_RB_NO_WAKEUP = 1,
	BPF_RB_FORCE_WAKEUP = 2,
	BPF_RB_AVAIL_DATA = 0,
	BPF_F_TIMER_CPU_PIN = 2,
};

/* Of the next three, libbpf finds each value by its name. */
enum cgroup_subsys_id {
	io_cgrp_id,
	memory_cgrp_id,
};

enum pageflags {
	PG_locked,
	PG_swapbacked,
};

enum req_flag_bits {
	__REQ_META,
};

enum {
	REQ_OP_READ = 0,
	REQ_OP_WRITE = 1,
};

struct bpf_timer {
	__u64 opaque[2];
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
	int counter;
} atomic_t;

typedef struct {
	__s64 counter;
} atomic64_t;

typedef struct {
	__u32 val;
} kuid_t;

struct list_head {
	struct list_head *next;
};

/* Tasks */

struct upid {
	int nr;
	void *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct cred {
	kuid_t uid, suid, euid;
};

struct signal_struct {
	atomic_t live;
	unsigned int flags;
	unsigned long maxrss;
	struct mm_struct *oom_mm;
	int nr_threads;
	struct list_head thread_head;
};

struct thread_info {
	__u32 status, cpu;
};

struct rq {
	__u64 prev_irq_time, prev_steal_time_rq;
};

struct cfs_rq {
	struct rq *rq;
	__u64 throttled_clock_pelt_time;
	__u64 throttled_clock_self_time;
};

struct sched_entity {
	__u64 sum_exec_runtime;
	struct cfs_rq *cfs_rq;
};

struct task_io_accounting {
	__u64 rchar, wchar, syscw, read_bytes, write_bytes, cancelled_write_bytes;
};

struct thread_struct {
	unsigned long fsbase;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state;
	unsigned int flags;
	int on_cpu;
	struct sched_entity se;
	struct task_group *sched_task_group;
	struct mm_struct *mm;
	unsigned long min_flt, maj_flt;
	int exit_state, exit_code, exit_signal;
	unsigned int in_iowait : 1;
	unsigned int frozen : 1;
	int pid, tgid;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	__u64 start_time, self_exec_id;
	const struct cred *real_cred;
	char comm[16];
	struct files_struct *files;
	struct fs_struct *fs;
	struct nsproxy *nsproxy;
	void *io_uring;
	struct signal_struct *signal;
	struct css_set *cgroups;
	int softirq_disable_cnt;
	struct list_head tasks;
	struct reclaim_state *reclaim_state;
	struct task_io_accounting ioac;
	struct thread_struct thread;
};

struct bpf_iter__task {
	void *meta;
	struct task_struct *task;
};

/* Cgroups */

struct kernfs_node {
	const char *name;
	__u64 id;
	void *priv;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
	unsigned int flags;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup {
	struct cgroup_subsys_state self;
	int level;
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
	struct list_head cgrp_links;
};

struct cgrp_cset_link {
	struct cgroup *cgrp;
	struct list_head cgrp_link;
};

struct cfs_bandwidth {
	__s64 period;
	__u64 quota;
};

struct task_group {
	struct cgroup_subsys_state css;
	struct task_group *parent;
	struct cfs_bandwidth cfs_bandwidth;
};

/* Memory */

struct percpu_counter {
	__s64 count;
	__s32 *counters;
};

struct bpf_array {
	void *pptrs[0];
};

struct maple_tree {
	void *ma_root;
};

struct mm_struct {
	struct maple_tree mm_mt;
	unsigned long hiwater_rss, arg_start, arg_end, start_stack;
	struct percpu_counter rss_stat[4];
	struct file *exe_file;
	struct {
		void *vdso;
	} context;
};

struct mm_rss_stat {
	atomic64_t count[4];
};

struct task_rss_stat {
	int count[4];
};

struct task_struct___before_6_2 {
	struct task_rss_stat rss_stat;
	struct list_head thread_node;
};

struct mm_struct___before_6_2 {
	struct mm_rss_stat rss_stat;
};

struct page_counter {
	atomic64_t usage;
	unsigned long high, max;
};

struct mem_cgroup {
	struct cgroup_subsys_state css;
	struct page_counter memory;
};

struct reclaim_state {
};

struct scan_control {
	struct mem_cgroup *target_mem_cgroup;
	struct reclaim_state reclaim_state;
};

struct page {
	struct address_space *mapping;
};

struct trace_event_raw_balance_dirty_pages {
	unsigned long wb_setpoint;
};

struct vm_area_struct {
	unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
	struct file *vm_file;
};

/* Files */

struct super_block {
	struct block_device *s_bdev;
	__u32 s_dev;
	unsigned long s_magic;
	void *s_fs_info;
};

struct hlist_node {
	struct hlist_node *next;
};

struct hlist_head {
	struct hlist_node *first;
};

struct rb_root {
	void *rb_node;
};

struct rb_root_cached {
	struct rb_root rb_root;
};

struct address_space {
	struct inode *host;
	struct rb_root_cached i_mmap;
	unsigned long nrpages;
};

struct inode {
	unsigned short i_mode;
	struct super_block *i_sb;
	unsigned long i_ino;
	__u32 i_rdev;
	__s64 i_size;
	__u64 i_blocks;
	struct hlist_head i_dentry;
	struct address_space i_data;
	__u32 i_generation;
	__u32 i_mtime_nsec;
	void *i_private;
};

struct timespec64 {
	long tv_nsec;
};

struct inode___before_6_11 {
	struct timespec64 __i_mtime;
};

struct inode___before_6_7 {
	struct timespec64 i_mtime;
};

struct qstr {
	const unsigned char *name;
};

struct hlist_bl_node {
	struct hlist_bl_node **pprev;
};

struct dentry {
	struct hlist_bl_node d_hash;
	struct dentry *d_parent;
	struct qstr d_name;
	struct inode *d_inode;
	struct hlist_node d_alias;
};

struct dentry___with_d_u {
	union {
		struct hlist_node d_alias;
	} d_u;
};

struct vfsmount {
	struct dentry *mnt_root;
	struct super_block *mnt_sb;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
	void *mnt_ns;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct fs_struct {
	struct path root;
};

struct file {
	struct inode *f_inode;
	struct path f_path;
	unsigned int f_flags, f_mode;
	void *private_data;
	struct {
		atomic64_t refcnt;
	} f_ref;
};

struct file___before_6_13 {
	atomic64_t f_count;
};

struct backing_file {
	struct path user_path;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
	unsigned long *close_on_exec;
	unsigned long *open_fds;
};

struct files_struct {
	struct fdtable *fdt;
};

/* System V objects */

struct xarray {
	void *xa_head;
};

struct xa_node {
	unsigned char shift;
	void *slots[1];
};

struct idr {
	struct xarray idr_rt;
};

struct ipc_ids {
	unsigned short seq;
	struct idr ipcs_idr;
	int last_idx;
};

struct ns_common {
	unsigned int inum;
};

struct ipc_namespace {
	struct ipc_ids ids[3];
	struct vfsmount *mq_mnt;
	struct ns_common ns;
};

struct nsproxy {
	struct ipc_namespace *ipc_ns;
};

struct kern_ipc_perm {
	int id, key;
	unsigned short mode;
	unsigned long seq;
};

struct shmid_kernel {
	unsigned long shm_segsz;
};

/* Disks */

struct gendisk {
	int major, first_minor;
	char disk_name[32];
};

struct block_device {
	struct gendisk *bd_disk;
};

struct request_queue {
	struct gendisk *disk;
	void *td;
};

struct bio_vec {
	struct page *bv_page;
};

struct bvec_iter {
	__u64 bi_sector;
	unsigned int bi_size;
};

struct bio {
	struct block_device *bi_bdev;
	__u32 bi_opf;
	struct bvec_iter bi_iter;
	struct bio_vec *bi_io_vec;
};

struct blkcg {
	struct cgroup_subsys_state css;
	struct hlist_head blkg_list;
};

struct blkcg_gq {
	struct request_queue *q;
	struct hlist_node blkcg_node;
	struct blkcg *blkcg;
	struct blkcg_gq *parent;
	void *pd[1];
};

struct throtl_grp {
	void *td;
	unsigned int flags;
};

/* Sockets */

struct in6_addr {
	__u8 bytes[16];
};

struct sock_common {
	__be32 skc_daddr, skc_rcv_saddr;
	__be16 skc_dport;
	__u16 skc_num;
	unsigned short skc_family;
	unsigned char skc_state;
	struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};

struct sock {
	struct sock_common __sk_common;
	__u16 sk_type;
	struct pid *sk_peer_pid;
};

struct socket {
	struct sock *sk;
};

struct unix_sock {
	void *addr;
	struct sock *peer;
};

#pragma clang attribute pop

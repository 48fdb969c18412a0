// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * What a wait for a disk was for, and who else used that disk meanwhile. The loader attaches these
 * only while a job spends time in such waits.
 *
 * Users of a disk are compared by what they ask of it, not by how long their requests take: behind
 * a rate limit, as on most cloud disks, it is the request after a large one that waits.
 */
#include "stalls.h"
#include "suspects.h"
#include "writes.h"

#define O_DSYNC 010000
#define PF_WQ_WORKER 0x20
#define MINOR_BITS 20
#define THROTL_TG_PENDING 1

#define WAITERS 32
#define DIRTIERS 2048
#define CHUNKS 16384
#define CHUNKS_IN_REQUEST 16
#define SECTORS_IN_BLOCK 8
#define QUEUES_MAX 16
#define POLICIES 6
#define KSWAPD_LATELY_NS (2000 * MILLISECOND)

/* Accounts that have had a member in a wait, and may still. Filled from the front. */
__u32 disk_waiters[WAITERS];
__u64 kswapd_woke_at;

/* Direct-mapped: who last dirtied a file, whose data a kernel thread will write. */
struct dirtier {
	__u64 mapping, tgid;
	struct suspect who;
};

MAP(dirtiers, ARRAY, __u32, struct dirtier, DIRTIERS, 0);

/* Direct-mapped: which of 64 blocks of a disk a job has read into the page cache. */
struct chunk {
	__u64 key, blocks;
};

MAP(chunks_read, ARRAY, __u32, struct chunk, CHUNKS, 0);

/* One request. */
struct disk_request {
	__u64 disk, bytes;
	__u32 device, is_named;
	struct suspect who;
};

static __always_inline __u32 device_of(__u64 disk)
{
	return (__u32)READ(AS(gendisk, disk), major) << MINOR_BITS |
	       READ(AS(gendisk, disk), first_minor);
}

static __always_inline bool has_waiting_member(const struct account *account)
{
	return (__u16)(account->states >> STATES_IO_SHIFT);
}

static __always_inline void traffic_add(struct traffic *traffic, __u64 bytes)
{
	atomic_add(&traffic->bytes, bytes);
	atomic_add(&traffic->requests, 1);
}

/* The place of a disk in the account's list, or ACCOUNT_DISKS. Given a `disk`, it may be added. */
__weak __u32 disk_index(struct account *account, __u32 device, __u64 disk)
{
	for (__u32 i = 0; account && i < ACCOUNT_DISKS; i++) {
		struct disk_use *use = &account->stalls.disk.disks[i];

		if (disk && !use->device && compare_and_swap(&use->device, 0, device))
			bpf_core_read(use->name, DISK_NAME_SIZE, &AS(gendisk, disk)->disk_name);
		if (use->device == device)
			return i;
	}
	return ACCOUNT_DISKS;
}

static __always_inline struct disk_use *use_of(struct account *account, __u32 device, __u64 disk)
{
	__u64 index = disk_index(account, device, disk);

	barrier_var(index);
	return index < ACCOUNT_DISKS ? &account->stalls.disk.disks[index] : nullptr;
}

/* Waits */

static long find_waiter(__u64 index, const __u64 *slot)
{
	return disk_waiters[index % WAITERS] == *slot;
}

static long replace_waiter(__u64 index, const __u64 *slot)
{
	__u32 *entry = &disk_waiters[index % WAITERS], old = *entry;
	struct account *account = account_at(old);

	return account && !has_waiting_member(account) && compare_and_swap(entry, old, *slot);
}

__weak __u32 waiter_step(__u32 slot, __u64 disk)
{
	__u64 wanted = slot;
	struct account *account = account_at(slot);

	if (!account)
		return 0;

	struct disk_use *use = disk ? use_of(account, device_of(disk), disk) : nullptr;

	if (use)
		atomic_add(&use->file_sleeps, 1);
	if (bpf_loop(WAITERS + 1, find_waiter, &wanted, 0) > WAITERS)
		bpf_loop(WAITERS, replace_waiter, &wanted, 0);
	return account->parent;
}

__weak __u32 quota_step(__u32 slot, __u64 address)
{
	struct account *account = account_at(slot);
	struct blkcg_gq *group = AS(blkcg_gq, address);
	struct cgroup *cgroup = READ(group, blkcg, css.cgroup);
	struct gendisk *disk = READ(group, q, disk);

	if (!account)
		return 0;

	struct io_quota *quota = &account->stalls.disk.quota;

	quota->cgroup = cgroup_id((__u64)cgroup);
	quota->is_v1 = is_cgroup_v1(cgroup);
	bpf_core_read(quota->disk, DISK_NAME_SIZE, &disk->disk_name);
	return account->parent;
}

/* Whether a cgroup's quota for one disk holds requests back now. Any policy may be the quota's. */
__weak int holds_back(__u64 group, __u64 throttler)
{
	__u64 policies = group + bpf_core_field_offset(AS(blkcg_gq, 0)->pd);

	for (int i = 0; i < POLICIES; i++) {
		struct throtl_grp *quota = AS(throtl_grp, read_word(policies + i * sizeof(void *)));

		if (quota && (__u64)READ(quota, td) == throttler)
			return READ(quota, flags) & THROTL_TG_PENDING;
	}
	return false;
}

struct io_quota_search {
	__u64 node;  /* in the list of the thread's cgroup, which has an entry for each disk */
	__u64 group; /* that entry, or one above it */
	__u64 found;
};

static long try_quota(__u64 round, struct io_quota_search *search)
{
	if (!search->group) {
		if (!search->node)
			return LOOP_DONE;
		search->group = search->node - bpf_core_field_offset(AS(blkcg_gq, 0)->blkcg_node);
		search->node = (__u64)READ(AS(hlist_node, search->node), next);
	}

	__u64 throttler = (__u64)READ(AS(blkcg_gq, search->group), q, td);

	if (throttler && holds_back(search->group, throttler)) {
		search->found = search->group;
		return LOOP_DONE;
	}
	search->group = throttler ? (__u64)READ(AS(blkcg_gq, search->group), parent) : 0;
	return LOOP_ON;
}

static __always_inline void look_for_quota(struct thread *thread)
{
	if (!bpf_core_type_exists(struct throtl_grp))
		return;

	struct blkcg *cgroup = AS(blkcg, controller_of(AS(task_struct, thread->task), io_cgrp_id));
	struct io_quota_search search = { (__u64)READ(cgroup, blkg_list.first), opaque_zero(),
					  opaque_zero() };

	bpf_loop(QUEUES_MAX * MAX_DEPTH, try_quota, &search, 0);
	if (!search.found)
		return;
	thread->stall.under_quota = true;
	walk_up(thread->booked, quota_step, search.found);
}

/* Runs after on_switch(), which was attached first. */
SEC("raw_tp/sched_switch")
int disk_sleep(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = task->__state & TASK_UNINTERRUPTIBLE ? member(task) : nullptr;

	if (!thread || thread->state != STATE_IO)
		return 0;

	struct pt_regs *regs = user_registers(task);
	__u64 number = in_32_bit_syscall(task) ? SYSCALL_COUNT : syscall_number(regs);
	enum sync_kind sync = SYNC_NONE;
	struct file *file = nullptr;

	barrier_var(number);
	if (number < SYSCALL_COUNT) {
		sync = settings.syncs[number];
		if (sync == SYNC_FD || settings.transfers[0][number] == TRANSFER_OUT)
			file = AS(file, own_file_at(first_argument(task, regs)));
	}
	if (thread->stall.current == STALL_UNSEEN)
		thread->stall.current = sync || (file && READ(file, f_flags) & O_DSYNC) ? STALL_SYNC
					: READ_BITS(task, in_iowait) ? STALL_DISK
								     : STALL_KERNEL;

	__u64 disk = file ? (__u64)READ(file, f_inode, i_sb, s_bdev, bd_disk) : 0;

	walk_up(thread->booked, waiter_step, disk);
	look_for_quota(thread);
	return 0;
}

/* Requests */

static __always_inline struct dirtier *dirtier_of(__u64 mapping)
{
	__u32 index = mix(mapping, 0) % DIRTIERS;

	return bpf_map_lookup_elem(&dirtiers, &index);
}

static __always_inline void read_current(struct suspect *who, struct task_struct *task)
{
	struct task_struct *address = AS(task_struct, address_of(task));
	__u64 cgroup = address_of(cpu_cgroup(task));

	/* Under cgroup v1 it may have a group for the disks alone. */
	if (has_controller(io_cgrp_id) && !READ(AS(cgroup, cgroup), level))
		cgroup = (__u64)READ(AS(cgroup_subsys_state, controller_of(address, io_cgrp_id)),
				     cgroup);
	suspect_read(who, address, cgroup);
}

SEC("raw_tp/writeback_dirty_folio")
int file_dirtied(const __u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = known_at(task);
	__u64 mapping = arguments[1], tgid = (__u32)task->tgid;
	struct dirtier *dirtier = dirtier_of(mapping);

	if (!dirtier || task->flags & PF_KTHREAD)
		return 0;
	if (dirtier->mapping == mapping && dirtier->tgid == tgid &&
	    dirtier->who.account == (thread ? thread->account : 0))
		return 0;
	/* The pages of a block device hold the metadata of everyone's files. */
	if ((READ(AS(address_space, mapping), host, i_mode) & S_IFMT) != S_IFREG)
		return 0;
	dirtier->mapping = 0;
	dirtier->tgid = tgid;
	read_current(&dirtier->who, task);
	store_release(&dirtier->mapping, mapping);
	return 0;
}

__weak __u32 own_request_step(__u32 slot, const struct disk_request *request)
{
	struct account *account = account_at(slot);

	if (!account || !request)
		return 0;

	struct disk_use *use = use_of(account, request->device, request->disk);

	if (use)
		traffic_add(&use->own, request->bytes);
	return account->parent;
}

/* The entry that has this key, or else the smallest. */
__weak __u32 neighbour_index(const struct disk_use *use, __u64 key)
{
	__u64 least = ~0ULL;
	__u32 index = 0;

	for (__u32 i = 0; use && i < DISK_NEIGHBOURS; i++) {
		__u64 weight = traffic_weight(&use->neighbours[i].traffic);

		if (use->neighbours[i].key == key)
			return i;
		if (weight < least) {
			least = weight;
			index = i;
		}
	}
	return index;
}

/* Processes of one name in one cgroup are one neighbour. */
__weak int charge_neighbour(struct disk_use *use, const struct disk_request *request)
{
	if (!use || !request)
		return 0;

	const __u64 *comm = (const __u64 *)request->who.comm;
	__u64 key = mix(mix(mix(comm[0], comm[1]), request->who.cgroup), request->who.uid);
	__u64 index = neighbour_index(use, key);

	barrier_var(index);
	if (index >= DISK_NEIGHBOURS)
		return 0;

	struct disk_neighbour *neighbour = &use->neighbours[index];

	if (neighbour->key != key) {
		neighbour->key = key;
		neighbour->traffic = (struct traffic){};
		neighbour->who = request->who;
	} else if (neighbour->who.pid != request->who.pid) {
		neighbour->who.pid = 0;
	}
	traffic_add(&neighbour->traffic, request->bytes);
	return 0;
}

static long charge_waiter(__u64 index, struct disk_request *request)
{
	__u32 slot = disk_waiters[index % WAITERS];
	struct account *account = account_at(slot);

	if (!slot || !account)
		return LOOP_DONE;
	if (!has_waiting_member(account) || account_within(request->who.account, slot))
		return LOOP_ON;

	struct disk_use *use = use_of(account, request->device, 0);

	if (use) {
		traffic_add(&use->others, request->bytes);
		if (request->is_named)
			charge_neighbour(use, request);
	}
	return LOOP_ON;
}

/* Returns false for the work of a journal, or of kswapd, which serves everyone. */
static __always_inline bool find_owner(struct disk_request *request, struct bio *bio, __u32 flags)
{
	struct task_struct *task = bpf_get_current_task_btf();
	bool writes = (flags & REQ_OP_MASK) == REQ_OP_WRITE;
	__u64 mapping = writes && request->bytes ? mapping_of(first_page(bio)) : 0;
	struct dirtier *dirtier = mapping ? dirtier_of(mapping) : nullptr;

	if (dirtier && load_acquire(&dirtier->mapping) == mapping) {
		struct account *account = account_at(dirtier->who.account);

		/* Otherwise its account is gone, and it may have been inside the one that waits. */
		request->is_named = account && account->serial == dirtier->who.serial;
		if (request->is_named)
			request->who = dirtier->who;
		return true;
	}
	if (task->flags & PF_KTHREAD)
		return task->flags & PF_WQ_WORKER &&
		       !(flags >> bpf_core_enum_value(enum req_flag_bits, __REQ_META) & 1);
	read_current(&request->who, task);
	request->is_named = true;
	return true;
}

struct reading {
	__u64 reader; /* stands for the job and the disk */
	__u64 block, end;
	__u64 again; /* how many of the blocks it had read before */
};

static long mark_chunk(__u64 round, struct reading *reading)
{
	__u64 key = mix(reading->reader, reading->block / 64), first = reading->block % 64;
	__u64 count = min(reading->end - reading->block, 64 - first);
	__u64 blocks = ~0ULL >> (64 - count) % 64 << first;
	__u32 index = key % CHUNKS;
	struct chunk *chunk = bpf_map_lookup_elem(&chunks_read, &index);

	if (!chunk)
		return LOOP_DONE;
	if (chunk->key != key)
		*chunk = (struct chunk){ key, 0 };
	reading->again += count_bits(chunk->blocks & blocks);
	chunk->blocks |= blocks;
	reading->block += count;
	return reading->block >= reading->end;
}

/*
 * Tells a job whose files do not fit in memory from one that reads much once: more memory would
 * help only the first. The kernel counts such refaults, but not for a task.
 */
static __always_inline void note_reread(struct thread *thread, struct bio *bio,
					const struct disk_request *request)
{
	struct proc *proc = proc_at(thread->proc);
	struct account *account = account_at(proc ? proc->account : 0);
	__u64 first = READ(bio, bi_iter.bi_sector) / SECTORS_IN_BLOCK;
	struct reading reading = { mix(account ? account->serial : 0, request->disk), first,
				   first + request->bytes / 512 / SECTORS_IN_BLOCK, opaque_zero() };

	if (thread->stall.expected != STALL_SWAP_IN) {
		if (reading.end == first || !has_page_flag(first_page(bio), PG_locked))
			return;
		bpf_loop(CHUNKS_IN_REQUEST, mark_chunk, &reading, 0);
		if (2 * reading.again < reading.block - first)
			return;
		thread->stall.expected = STALL_REREAD;
	}
	/* kswapd may keep up, so that the job never reclaims. Reclaim of its own outweighs this. */
	if (kswapd_woke_at && bpf_ktime_get_ns() < kswapd_woke_at + KSWAPD_LATELY_NS)
		walk_up(thread->booked, target_step, TARGET_MACHINE, 1);
}

/* Runs after swap_read(), which was attached first. */
SEC("raw_tp/block_bio_queue")
int disk_request(const __u64 *arguments)
{
	struct bio *bio = AS(bio, arguments[0]);
	struct thread *thread = member(bpf_get_current_task_btf());
	__u64 disk = (__u64)READ(bio, bi_bdev, bd_disk);
	__u32 flags = READ(bio, bi_opf), operation = flags & REQ_OP_MASK;
	struct disk_request request = { disk, .device = device_of(disk) };

	/* A discard names a size, and moves nothing. */
	if (operation <= REQ_OP_WRITE)
		request.bytes = READ(bio, bi_iter.bi_size);
	if (thread && operation == REQ_OP_READ)
		note_reread(thread, bio, &request);
	if (!find_owner(&request, bio, flags))
		return 0;
	walk_up(request.who.account, own_request_step, &request);
	bpf_loop(WAITERS, charge_waiter, &request, 0);
	return 0;
}

SEC("raw_tp/mm_vmscan_kswapd_wake")
int kswapd_woke(void *context)
{
	kswapd_woke_at = bpf_ktime_get_ns();
	return 0;
}

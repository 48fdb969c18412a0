// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* Postings that go to an account and all above it, and the slots of the shared arrays. */
#include "progress.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile struct load_settings settings;
struct shared_state shared;
__u32 slot_hints[HINTS];

struct free_slots {
	__uint(type, BPF_MAP_TYPE_STACK);
	__type(value, __u32);
	__uint(max_entries, 1);
} free_threads SEC(".maps"), free_procs SEC(".maps"), free_tables SEC(".maps");

__weak __u32 level_step(__u32 slot, enum level_kind kind, __s64 tally, __u32 discount)
{
	struct account *account = account_at(slot);
	__u64 index = kind;

	barrier_var(index);
	if (!account || index >= LEVEL_COUNT)
		return 0;

	struct level *level = &account->levels[index];
	__s64 live = tally_live(atomic_add(&level->tally, tally) + tally) - discount;

	if (tally_live(tally) <= 0) {
		if (index == LEVEL_PROCS && !live)
			wake_loader(EVENT_EMPTY, slot);
		return account->parent;
	}
	raise_peak(&level->peak, live);
	return account->parent | (level->limit && live > level->limit ? PAST_LIMIT : 0);
}

__weak int level_change(__u32 account, enum level_kind kind, __s64 tally, __u32 discount)
{
	__u32 past = 0;

	for (int depth = 0; account && depth < MAX_DEPTH; depth++) {
		account = level_step(account, kind, tally, discount);
		past |= account;
		account &= ~PAST_LIMIT;
	}
	return (int)(past / PAST_LIMIT);
}

__weak __u32 copied_step(__u32 slot, __s64 count)
{
	struct account *account = account_at(slot);

	if (!account)
		return 0;
	atomic_add(&account->fds_copied, count);
	return account->parent;
}

__weak int fds_copied(__u32 account, __s64 count)
{
	walk_up(account, copied_step, count);
	return 0;
}

__weak __u32 rss_step(__u32 slot, __s64 pages, __s64 peak_at_least, __s64 touched)
{
	struct account *account = account_at(slot);

	if (!account)
		return 0;

	__s64 total = atomic_add(&account->rss_pages, pages) + pages;

	raise_peak(&account->rss_peak, max(total, peak_at_least));
	touched += atomic_add(&account->touched_bytes, touched);
	if (account->touched_alarm && touched > account->touched_alarm &&
	    atomic_swap(&account->touched_alarm, 0))
		wake_loader(EVENT_RSS_ALARM, slot);
	return account->parent;
}

__weak int rss_change(__u32 account, __s64 pages, __s64 peak_at_least, __s64 touched)
{
	walk_up(account, rss_step, pages, peak_at_least, touched);
	return 0;
}

__weak __u32 progress_step(__u32 slot, enum sign sign, __u64 work_ns, __u64 now)
{
	struct account *account = account_at(slot);

	if (!account)
		return 0;
	if (sign == SIGN_WORK)
		atomic_add(&account->work_ns, work_ns);
	else if (sign == SIGN_EVIDENT)
		account->evident_at = now;
	else
		account->transfer_at = now;
	return account->parent;
}

__weak int post_progress(__u32 account, enum sign sign, __u64 work_ns, __u64 now)
{
	walk_up(account, progress_step, sign, work_ns, now);
	return 0;
}

/* The loader adds up the losses of nested accounts, which keeps this out of every caller's cost. */
__weak int lose(__u32 slot, enum loss loss)
{
	struct account *account = account_at(slot);
	__u64 index = loss;

	barrier_var(index);
	if (account && index < LOSS_COUNT && !atomic_add(&account->lost[index], 1))
		wake_loader(EVENT_BREACH, slot);
	return 0;
}

__weak int account_within(__u32 slot, __u32 ancestor)
{
	struct account *account = account_at(slot);

	if (!account || !slot)
		return 0;
	for (int depth = 0; depth < MAX_DEPTH; depth++)
		if (account->lineage[depth] == ancestor)
			return 1;
	return 0;
}

static __always_inline __u32 take_from(void *free_list, void *array, __u32 *used)
{
	__u32 slot;

	if (!bpf_map_pop_elem(free_list, &slot))
		return slot;
	slot = atomic_add(used, 1) + 1;
	if (bpf_map_lookup_elem(array, &slot))
		return slot;
	atomic_add(used, -1);
	return 0;
}

/* Returns whether the quota was within its share before. Inline: calls nest at most 8 deep. */
static __always_inline bool quota_add(__u64 pool, __u32 quota, int count)
{
	barrier_var(pool);
	if (pool >= POOL_COUNT)
		return false;

	__u32 by_all = atomic_add(&shared.quotas[0].held[pool], count);

	return !quota || atomic_add(&shared.quotas[quota % QUOTAS].held[pool], count) + by_all <
				 shared.room[pool];
}

__weak int quota_charge(enum pool pool, __u32 quota)
{
	if (quota_add(pool, quota, 1))
		return true;
	quota_add(pool, quota, -1);
	return false;
}

__weak int quota_refund(enum pool pool, __u32 quota)
{
	quota_add(pool, quota, -1);
	return 0;
}

__weak __u32 slot_take(enum pool pool, __u32 quota)
{
	__u32 slot;

	if (!quota_charge(pool, quota))
		return 0;
	if (pool == POOL_THREADS)
		slot = take_from(&free_threads, &threads, &shared.used[POOL_THREADS]);
	else if (pool == POOL_PROCS)
		slot = take_from(&free_procs, &procs, &shared.used[POOL_PROCS]);
	else
		slot = take_from(&free_tables, &tables, &shared.used[POOL_TABLES]);
	if (!slot)
		quota_refund(pool, quota);
	return slot;
}

__weak int slot_give_back(enum pool pool, __u32 slot, __u32 quota)
{
	if (pool == POOL_THREADS)
		bpf_map_push_elem(&free_threads, &slot, 0);
	else if (pool == POOL_PROCS)
		bpf_map_push_elem(&free_procs, &slot, 0);
	else
		bpf_map_push_elem(&free_tables, &slot, 0);
	return quota_refund(pool, quota);
}

__weak __u32 visible_pid(__u64 pid)
{
	struct upid *number = numbers_of(pid, shared.pid_level);

	if (READ(AS(pid, pid), level) < shared.pid_level ||
	    (__u64)READ(number, ns) != shared.pid_namespace)
		return 0;
	return READ(number, nr);
}

__weak int send_proc(struct proc *proc, enum event_type type, __u32 requested, __u32 urgent)
{
	if (!proc)
		return 0;

	struct proc_event *event = bpf_ringbuf_reserve(&events, sizeof(*event), 0);

	if (!event)
		return lose(proc->account, type == EVENT_ZOMBIE ? LOST_LEAKS : LOST_DETAILS);
	event->head = (struct event_head){ type, requested, proc->account };
	bpf_probe_read_kernel(&event->proc, sizeof(*proc), proc);
	bpf_ringbuf_submit(event, wakeup_flag(urgent));
	return 0;
}

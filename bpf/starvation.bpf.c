// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * Who took the CPU. Each CPU remembers its last holders, at a fixed cost a switch; a member that
 * gets a CPU reads back through the history of the CPU on which it waited.
 */
#include "names.h"
#include "starvation.h"

#define PROBES 4
#define THROTTLE_WORTH_NS (100 * MICROSECOND)
#define NO_QUOTA (~0ULL)

/* Returns whether the culprit's entry at that index is, or has been made, the one for `key`. */
__weak int culprit_charge(struct account *account, const struct slice *slice, __u64 index,
			  __u32 key, __u64 ns)
{
	if (!account || !slice || index >= CULPRITS)
		return false;

	struct culprit *culprit = &account->culprits[index];
	__u32 old = culprit->key;

	if (old != key) {
		/* Among names, a larger share displaces a smaller, which then counts as unnamed. */
		if ((old && (index < CULPRITS_BY_PID || culprit->ns >= ns)) ||
		    !compare_and_swap(&culprit->key, old, key))
			return false;
		culprit->ns = 0;
		culprit->pid = slice->pid;
		culprit->uid = slice->uid;
		culprit->cgroup = cgroup_id(slice->cgroup);
	}
	if (culprit->pid != slice->pid)
		culprit->pid = 0;
	__builtin_memcpy(culprit->comm, slice->comm, COMM_SIZE);
	atomic_add(&culprit->ns, ns);
	return true;
}

__weak __u32 blame_step(__u32 slot, const struct slice *slice, __u64 ns)
{
	struct account *account = account_at(slot);

	/* Time that went to the account's own members is no outsider's, here or in any ancestor. */
	if (!account || !slice || account_within(slice->account, slot))
		return 0;
	if (!slice->tgid) {
		atomic_add(&account->idle_ns, ns);
		return account->parent;
	}
	atomic_add(&account->blamed_ns, ns);

	__u32 name = mix(mix(slice->comm[0], slice->comm[1]), slice->cgroup) | 1U << 31;

	for (__u32 i = 0; i < PROBES; i++)
		if (culprit_charge(account, slice, (slice->tgid + i) % CULPRITS_BY_PID, slice->tgid,
				   ns))
			return account->parent;
	for (__u32 i = 0; i < PROBES; i++)
		if (culprit_charge(account, slice, CULPRITS_BY_PID + (name + i) % CULPRITS_BY_NAME,
				   name, ns))
			break;
	return account->parent;
}

struct look_back {
	struct cpu *cpu;
	__u64 account, last_slice;
	__u64 from, to;
	__u64 scale; /* in 1024ths: the history may not reach back as far as the wait */
};

static long blame_slice(__u64 age, struct look_back *look)
{
	__u64 index = look->last_slice - age;
	struct slice *slice = &look->cpu->slices[index % HISTORY];
	__u64 start = look->cpu->slices[(index - 1) % HISTORY].end;
	__s64 overlap = min(slice->end, look->to) - max(start, look->from);

	if (overlap > 0 && slice->account != look->account)
		walk_up(look->account, blame_step, slice, overlap * look->scale / 1024);
	return start <= look->from;
}

struct quota_search {
	__u64 group, tightest, share;
};

static long find_quota(__u64 depth, struct quota_search *search)
{
	struct task_group *group = AS(task_group, search->group);
	__u64 quota = READ(group, cfs_bandwidth.quota);
	__u64 share = quota * 1024 / (READ(group, cfs_bandwidth.period) | 1ULL);

	if (quota != NO_QUOTA && share < search->share) {
		search->share = share;
		search->tightest = (__u64)READ(group, css.cgroup);
	}
	search->group = (__u64)READ(group, parent);
	return !search->group;
}

__weak __u32 throttle_step(__u32 slot, __u64 ns, __u64 cgroup)
{
	struct account *account = account_at(slot);

	if (!account)
		return 0;
	atomic_add(&account->throttled_ns, ns);
	if (cgroup)
		account->throttled_by = cgroup;
	return account->parent;
}

/* Returns the part of the wait for which a quota held the thread's run queue back. */
__weak __u64 blame_quota(struct thread *thread, __u64 wait_ns)
{
	if (!thread || !throttled_time_offset())
		return 0;

	__s64 held = read_word(thread->queue + throttled_time_offset()) - thread->throttle_mark;

	if (held <= 0)
		return 0;

	struct quota_search search = {
		.group = (__u64)READ(AS(task_struct, thread->task), sched_task_group),
		.tightest = opaque_zero(),
		.share = ~opaque_zero(),
	};
	__u64 ns = min((__u64)held, wait_ns);

	bpf_loop(CGROUP_DEPTH, find_quota, &search, 0);

	__u64 cgroup = search.tightest ? cgroup_id(search.tightest) : 0;

	walk_up(thread->booked, throttle_step, ns, cgroup);
	return ns;
}

__weak int blame_wait(struct thread *thread, __u64 wait_ns, __u64 now)
{
	struct cpu *cpu = thread ? cpu_at(thread->cpu) : nullptr;

	if (!cpu)
		return 0;
	if (wait_ns > THROTTLE_WORTH_NS)
		wait_ns -= blame_quota(thread, wait_ns);

	/* Only the part of the wait after a throttle is blamed on other tasks. */
	struct look_back look = { cpu, thread->booked, cpu->last_slice, now - wait_ns, now, 1024 };
	__u64 newest = cpu->slices[look.last_slice % HISTORY].end;
	__u64 oldest = cpu->slices[(look.last_slice + 1) % HISTORY].end;

	/* It migrated from another CPU, whose current task may not be in the history yet. */
	if (newest < now) {
		look.to = newest;
		look.from = newest - wait_ns;
	}
	if (oldest > look.from && oldest < look.to)
		look.scale = wait_ns * 1024 / (look.to - oldest);
	bpf_loop(HISTORY - 1, blame_slice, &look, 0);
	return 0;
}

// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * Time in reclaim, in swap-in and in write throttling. These hooks only note what a thread is about
 * to wait for; the scheduler's hooks time the sleep. Every run loads them, so they are small, and
 * raw: libbpf then has no target to look up.
 */
#include "counters.h"
#include "names.h"
#include "stalls.h"

struct reclaimer reclaimers[RECLAIMERS];

__weak __u32 stall_step(__u32 slot, enum stall kind, __u64 ns, __u32 under_quota)
{
	struct account *account = account_at(slot);
	__u64 index = kind;

	barrier_var(index);
	if (!account || index >= STALL_COUNT)
		return 0;

	struct account_stalls *stalls = &account->stalls;

	atomic_add(&stalls->sums.ns[index], ns);
	atomic_add(&stalls->sums.sleeps, kind != STALL_RECLAIM_CPU);
	atomic_add(&stalls->sums.quota_ns, ns * under_quota);
	if (atomic_add(&stalls->sums.total_ns, ns) + ns > stalls->alarm_ns && stalls->alarm_ns) {
		stalls->alarm_ns = 0;
		wake_loader(EVENT_STALLED, slot);
	}
	return account->parent;
}

/* A running majority vote. */
__weak __u32 target_step(__u32 slot, __u64 target, __u64 weight)
{
	struct account *account = account_at(slot);

	if (!account)
		return 0;

	struct account_stalls *stalls = &account->stalls;
	__s64 lead = stalls->target_lead + (stalls->target == target ? weight : -weight);

	if (lead < 0)
		stalls->target = target;
	stalls->target_lead = lead < 0 ? -lead : lead;
	return account->parent;
}

__weak int stall_end(struct thread *thread, __u64 ns)
{
	/* Two CPUs read the clock for its two ends. */
	if (!thread || (__s64)ns < 0)
		return 0;

	enum stall kind = thread->stall.current;

	walk_up(thread->booked, stall_step, kind, ns, thread->stall.under_quota);
	thread->stall.current = thread->stall.under_quota = 0;
	if (kind >= STALL_WRITE_THROTTLE)
		counter_add(thread,
			    kind == STALL_RECLAIM   ? COUNTER_RECLAIM_NS
			    : kind == STALL_SWAP_IN ? COUNTER_SWAP_IN_NS
						    : COUNTER_WRITE_THROTTLE_NS,
			    ns);
	return 0;
}

static __always_inline void book_reclaim(struct thread *thread, __u64 ns)
{
	walk_up(thread->booked, stall_step, STALL_RECLAIM_CPU, ns, false);
	counter_add(thread, COUNTER_RECLAIM_NS, ns);
}

__weak int reclaim_tick(struct thread *thread, __u64 runtime)
{
	if (!thread)
		return 0;

	__u64 from = thread->stall.reclaim_from;

	/* The kernel has skipped reclaim_ends(), and --cpu must not be lifted for good. */
	if (!bpf_get_current_task_btf()->reclaim_state) {
		thread->stall.reclaim_from = 0;
	} else if (runtime > from) {
		thread->stall.reclaim_from = runtime;
		book_reclaim(thread, runtime - from);
	}
	return 0;
}

/* Of the current thread. A tick may book it between any two of these reads. */
static __always_inline __u64 cpu_time(const volatile struct thread *thread)
{
	__u64 since = thread->since, runtime = thread->runtime, now = bpf_ktime_get_ns();

	return thread->since == since && thread->state == STATE_RUNNING ? runtime + now - since
									: thread->runtime;
}

/* Both for the machine and for a cgroup. Older tracepoints do not tell which cgroup. */
SEC("raw_tp")
int reclaim_begins(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = member(task);
	__u64 control = address_of(task->reclaim_state) -
			bpf_core_field_offset(AS(scan_control, 0)->reclaim_state);
	__u64 target = (__u64)READ(AS(scan_control, control), target_mem_cgroup) ?: TARGET_MACHINE;

	reclaimers[(__u32)task->pid % RECLAIMERS] = (struct reclaimer){ (__u32)task->pid, target };
	if (thread) {
		thread->stall.target = target;
		thread->stall.reclaim_from = cpu_time(thread) | 1;
	}
	return 0;
}

SEC("raw_tp")
int reclaim_ends(void *context)
{
	struct thread *thread = member(bpf_get_current_task_btf());

	if (!thread)
		return 0;

	__u64 from = atomic_swap(&thread->stall.reclaim_from, 0), target = thread->stall.target;
	__s64 ns = (__s64)(cpu_time(thread) - from);
	struct page_counter *pages = &AS(mem_cgroup, target)->memory;

	if (!from || ns <= 0)
		return 0;
	walk_up(thread->booked, target_step, target, ns);
	book_reclaim(thread, ns);
	if (target != TARGET_MACHINE && (__u64)READ(pages, usage.counter) > READ(pages, high))
		thread->stall.expected = STALL_RECLAIM;
	return 0;
}

/* The kernel also comes here when it decides against a pause, which is then not positive. */
SEC("raw_tp/balance_dirty_pages")
int write_throttled(const volatile __s64 *arguments)
{
	struct thread *thread = member(bpf_get_current_task_btf());

	if (thread && dirty_pause(arguments) > 0)
		thread->stall.expected = STALL_WRITE_THROTTLE;
	return 0;
}

/* Direct I/O also reads into pages that are backed by swap, but does not lock them. */
SEC("raw_tp/block_bio_queue")
int swap_read(const __u64 *arguments)
{
	struct thread *thread = member(bpf_get_current_task_btf());
	struct bio *bio = AS(bio, arguments[0]);

	if (!thread || thread->stall.reclaim_from)
		return 0;

	__u64 page = first_page(bio);
	bool from_swap = (READ(bio, bi_opf) & REQ_OP_MASK) == REQ_OP_READ &&
			 has_page_flag(page, PG_locked) && has_page_flag(page, PG_swapbacked);

	thread->stall.expected = from_swap ? STALL_SWAP_IN : STALL_UNSEEN;
	return 0;
}

__weak int bound_read(struct memory_bound *bound)
{
	if (!bound || bound->target <= TARGET_MACHINE)
		return 0;

	struct mem_cgroup *group = AS(mem_cgroup, bound->target);
	struct cgroup *cgroup = READ(group, css.cgroup);

	bound->cgroup = cgroup_id((__u64)cgroup);
	bound->max_pages = READ(group, memory.max);
	bound->high_pages = READ(group, memory.high);
	bound->is_v1 = is_cgroup_v1(cgroup);
	return 0;
}

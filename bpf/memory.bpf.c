// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * Exact memory counts. The kernel adds a CPU's changes to a process's counters only in batches, or
 * before 6.2 a thread's. What is still pending has to be collected from every CPU or thread.
 */
#include "memory.h"

#define COUNTERS 4 /* as in struct resident */

/* Only its addresses matter: they tell how far each CPU's variables are from a per-CPU pointer. */
MAP(cpu_marker, PERCPU_ARRAY, __u32, __u64, 1, 0);

struct pending {
	__u64 counters;
	__u64 at; /* the marker's per-CPU pointer, or the list node of the last thread */
	__u64 head;
	__u64 per_cpu[COUNTERS];
	__s64 pages[COUNTERS];
};

static int add_cpu(__u32 cpu, struct pending *pending)
{
	void *marker = bpf_map_lookup_percpu_elem(&cpu_marker, &(__u32){}, cpu);

	if (!marker)
		return LOOP_DONE;

	__u64 offset = address_of(marker) - pending->at;

	for (int i = 0; i < COUNTERS; i++) {
		__s32 pages;

		bpf_probe_read_kernel(&pages, sizeof(pages), (void *)pending->per_cpu[i] + offset);
		pending->pages[i] += pages;
	}
	return LOOP_ON;
}

static int add_thread(__u32 index, struct pending *pending)
{
	struct task_struct___before_6_2 *task = nullptr;
	__s32 pages[COUNTERS];

	pending->at = read_word(pending->at);
	if (!pending->at || pending->at == pending->head || !bpf_core_field_exists(task->rss_stat))
		return LOOP_DONE;
	task = (void *)pending->at - bpf_core_field_offset(task->thread_node);
	bpf_core_read(pages, sizeof(pages), &task->rss_stat.count);
	for (int i = 0; i < COUNTERS; i++)
		pending->pages[i] += pages[i];
	return LOOP_ON;
}

static __always_inline void add_pending(struct task_struct *task, struct pending *pending)
{
	if (!counts_rss_by_cpu()) {
		pending->at = pending->head =
			(__u64)READ(task, signal) +
			bpf_core_field_offset(AS(signal_struct, 0)->thread_head);
		bpf_loop(READ(task, signal, nr_threads), add_thread, pending, 0);
		return;
	}
	pending->at =
		read_word(address_of(&cpu_marker) + bpf_core_field_offset(AS(bpf_array, 0)->pptrs));
	for (int i = 0; i < COUNTERS; i++)
		pending->per_cpu[i] = (__u64)READ(rss_counter(pending->counters, i), counters);
	bpf_loop(LOOP_MAX, add_cpu, pending, 0);
}

__weak int memory_read(struct thread *thread, struct memory_use *use)
{
	struct proc *proc = thread ? proc_at(thread->proc) : nullptr;

	if (!proc || !use)
		return false;

	struct task_struct *task = AS(task_struct, thread->task);
	__u64 mm = (__u64)READ(task, mm);
	struct pending pending = { .counters = rss_counters(mm) };
	__s64 before[COUNTERS];

	for (int i = 0; i < COUNTERS; i++) {
		before[i] = rss_count(pending.counters, i);
		pending.pages[i] = opaque_zero();
	}
	add_pending(task, &pending);
	/* A batch that was added meanwhile must not count twice. */
	for (int i = 0; i < COUNTERS; i++) {
		__s64 after = rss_count(pending.counters, i);

		pending.pages[i] += min(before[i], after);
	}

	const struct resident *pages = (const void *)pending.pages;

	*use = (struct memory_use){
		.resident = (pages->anonymous + pages->file + pages->shared) * PAGE_SIZE,
		.anonymous = pages->anonymous * PAGE_SIZE,
		.swapped = pages->swapped * PAGE_SIZE,
		.touched = proc->touched_bytes,
	};
	/* An exit or an exec lets go of the address space before that is freed. */
	return mm && mm == (__u64)READ(task, mm) && has_own_memory(thread, proc);
}

__weak int note_inherited_memory(struct thread *thread, struct proc *proc)
{
	struct memory_use use = {};

	if (proc && account_flags(proc->account) & ACCOUNT_MEMORY && memory_read(thread, &use))
		proc->inherited_bytes = use.anonymous + use.swapped;
	return 0;
}

/* The most by which a sample can be too low. Before 6.2 one of 64 faults can map 16 pages. */
static __always_inline __s64 error_pages(const struct proc *proc)
{
	__s64 cpus = settings.cpus;

	return counts_rss_by_cpu() ? 3 * cpus * max(32, 2 * cpus) : proc->threads * 64L * 16;
}

__weak int begin_memory_breach(struct account *account, struct thread *thread)
{
	struct proc *proc = thread ? proc_at(thread->proc) : nullptr;
	struct memory_use use = {};

	if (!account || !proc)
		return false;

	const struct memory_limit limit = account->memory_limit;

	/* An exact count takes microseconds on a large machine, so it is taken only near the limit.
	 */
	if ((limit.proc && limit.proc != proc->serial) ||
	    (proc->rss_pages + error_pages(proc)) * PAGE_SIZE - limit.from <= limit.bytes ||
	    account->memory_judged == proc->touched_bytes || !memory_read(thread, &use))
		return false;

	__s64 used = limit.proc ? use.resident - limit.from : use.anonymous;

	account->memory_judged = use.touched;
	raise_peak(&account->memory_peak, used);
	if (used <= limit.bytes || !compare_and_swap(&account->exceeded, BUDGET_NONE, BUDGET_RSS))
		return false;
	account->breach.used = used;
	return true;
}

/* The argument is a thread's slot. Returns whether shared.memory_use has its process's counts. */
SEC("raw_tp")
int read_memory(const __u64 *slot)
{
	struct thread *thread = thread_at(*slot);

	if (!thread)
		return false;

	struct mm_struct *mm = READ(AS(task_struct, thread->task), mm);
	__u64 counters = rss_counters((__u64)mm);
	struct resident pages;

	for (int i = 0; i < COUNTERS; i++)
		((__s64 *)&pages)[i] = rss_count(counters, i);
	shared.counted_bytes = max(pages.anonymous + pages.file + pages.shared, 0) * PAGE_SIZE;
	shared.high_water_bytes = (__s64)READ(mm, hiwater_rss) * PAGE_SIZE;
	return memory_read(thread, &shared.memory_use);
}

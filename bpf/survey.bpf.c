// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* Who holds the memory under a limit. The loader runs this when a job has been short of it. */
#include "stalls.h"
#include "suspects.h"

#define CSS_ONLINE 2
#define NESTING_MAX 16

static __always_inline bool is_under(__u64 group, __u64 target)
{
	for (int depth = 0; group && depth < NESTING_MAX; depth++) {
		if (group == target)
			return true;
		group = (__u64)READ(AS(cgroup_subsys_state, group), parent);
	}
	return target == TARGET_MACHINE;
}

__weak __u32 smallest_holder(void)
{
	__u64 least = ~0ULL;
	__u32 index = 0;

	for (__u32 i = 0; i < SURVEY_HOLDERS; i++) {
		if (shared.survey.largest[i].pages < least) {
			least = shared.survey.largest[i].pages;
			index = i;
		}
	}
	return index;
}

__weak int survey_process(__u64 address)
{
	struct task_struct *task = AS(task_struct, address);
	struct memory_survey *survey = &shared.survey;
	__u64 group = has_controller(memory_cgrp_id) ? controller_of(task, memory_cgrp_id) : 0;
	__u64 mm = (__u64)READ(task, mm);

	/* The OOM killer's victims are counted as they were when it chose them. */
	if (!mm || READ(task, signal, oom_mm) || !is_under(group, survey->bound.target))
		return 0;

	__u64 counters = rss_counters(mm), index = smallest_holder();
	__s64 pages = rss_count(counters, 0) + rss_count(counters, 1) + rss_count(counters, 3);

	barrier_var(index);
	if (pages <= 0 || index >= SURVEY_HOLDERS)
		return 0;
	survey->resident_pages += pages;
	if ((__u64)pages > survey->largest[index].pages) {
		survey->largest[index].pages = pages;
		suspect_read(&survey->largest[index].who, task,
			     (__u64)READ(AS(cgroup_subsys_state, group), cgroup));
	}
	return 0;
}

struct process_walk {
	__u64 first, task;
};

static long survey_next(__u64 index, struct process_walk *walk)
{
	survey_process(walk->task);
	walk->task = (__u64)READ(AS(task_struct, walk->task), tasks.next) -
		     bpf_core_field_offset(AS(task_struct, 0)->tasks);
	return walk->task == walk->first;
}

/*
 * Fills in shared.survey, and returns false if its cgroup has been removed. It runs under RCU,
 * which keeps the list of processes whole. Unlike an iterator, it loads without the kernel's BTF:
 * 12 MiB that a loader under the same limit may not have.
 */
SEC("raw_tp")
int survey_memory(void *context)
{
	__u64 target = shared.survey.bound.target;
	__u64 first = address_of(bpf_get_current_task_btf()->group_leader);
	struct process_walk walk = { first, first };

	if (target != TARGET_MACHINE &&
	    !(READ(AS(cgroup_subsys_state, target), flags) & CSS_ONLINE))
		return false;
	bound_read(&shared.survey.bound);
	bpf_loop(LOOP_MAX, survey_next, &walk, 0);
	return true;
}

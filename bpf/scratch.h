/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Room for what does not fit on the BPF stack. A per-CPU buffer would not do, since programs can
 * be preempted or interrupted by others, so each user claims a buffer of its own.
 */
#pragma once

#include "books.h"

#define PIVOTS 15

/* The state of a search in an address space, and what it found: a mapping or a gap. */
struct region {
	__u64 pivots[PIVOTS];
	__u64 address;
	__u64 first, last;
	__u64 vma;
};

#define REGIONS_SEEN 16

/*
 * What a stack's words were found to point into. Its mappings may have changed by the next stack.
 */
struct seen_region {
	__u64 first, size;
	__u64 is_code;
};

struct path_walk {
	__u64 mount; /* 0 to stay within the file system */
	__u64 node;  /* a dentry or a cgroup */
	__u64 started;
};

struct scratch {
	__u32 busy;
	__u32 slot;
	struct region region;
	struct path_walk walk;
	union {
		struct held_event held;
		struct file_event file;
		struct cgroup_event cgroup;
		struct arguments_event arguments;
		struct {
			__u64 words[(STACK_BYTES + SMALLEST_PAGE) / 8]; /* copied in whole pages */
			struct stored_stack stored;
			__u64 mm, bytes, hash;
			struct seen_region seen[REGIONS_SEEN];
			__u64 next_seen, cursor, in_python;
		} stack;
		struct {
			struct python_walk walk;
			struct python_frame frame;
			struct stored_stack stored;
			struct python_code_event code;
			__u64 hash;
		} python;
	};
};

ARRAY_OF(scratch, scratches, scratch_at, 0)

int scratch_acquire(void);

static __always_inline struct scratch *scratch_take(void)
{
	__u32 slot = scratch_acquire();
	struct scratch *scratch = scratch_at(slot);

	if (scratch)
		scratch->slot = slot;
	return scratch;
}

/* The same, in more instructions and usually no call. */
static __always_inline struct scratch *scratch_take_quickly(void)
{
	struct scratch *own = scratch_at(2 * bpf_get_smp_processor_id());

	return own && compare_and_swap(&own->busy, 0, 1) ? own : scratch_take();
}

static __always_inline void scratch_give_back(struct scratch *scratch)
{
	store_release(&scratch->busy, 0);
}

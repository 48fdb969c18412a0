/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What heap.bpf.c shares with the loader. */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

#define HEAP_BLOCKS 262144
#define HEAP_MAPPINGS 16384
#define HEAP_PROCS 8

/* What a function of an allocator does with its arguments. It is the cookie of its entry probe. */
enum heap_call {
	HEAP_NO_CALL,
	HEAP_MALLOC,	     /* (size) */
	HEAP_CALLOC,	     /* (count, size) */
	HEAP_REALLOC,	     /* (block, size) */
	HEAP_MEMALIGN,	     /* (alignment, size) */
	HEAP_POSIX_MEMALIGN, /* (&block, alignment, size) */
	HEAP_NEW,	     /* (size); it may throw, and so never return */
	HEAP_FREE,	     /* (block) */
	HEAP_CALL_COUNT,
};

/* When a block was allocated. Each period is as long as all those before it together. */
enum heap_age {
	HEAP_RECENT, /* in the last period */
	HEAP_OLD,    /* in the one before */
	HEAP_OLDEST,
	HEAP_AGES,
};

struct heap_amount {
	__u64 bytes, blocks;
};

/* What is still allocated from one stack. */
struct heap_sums {
	struct heap_amount ages[HEAP_AGES];
	__u64 is_mapped; /* by mmap(), not by the allocator */
};

struct heap_state {
	/* Set by the loader. */
	__u32 period;		 /* 0 while nothing is recorded */
	__u32 procs[HEAP_PROCS]; /* the serials of those that have probes */
	__u32 mmap, munmap, mremap;

	__u64 unknown_frees; /* of blocks from before the first period */
	__u64 lost;	     /* allocations for which there was no room */
};

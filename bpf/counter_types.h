/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What members use of memory and disks. These sums only rise. */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

enum counter {
	/* The kernel keeps these for each task. */
	COUNTER_READ, /* bytes, as /proc/PID/io has them */
	COUNTER_WRITTEN,
	COUNTER_STORAGE_READ,
	COUNTER_STORAGE_WRITTEN,
	COUNTER_MINOR_FAULTS,
	COUNTER_MAJOR_FAULTS,
	TASK_COUNTERS,

	/* Our hooks measure these. */
	COUNTER_RECLAIM_NS = TASK_COUNTERS,
	COUNTER_SWAP_IN_NS,
	COUNTER_WRITE_THROTTLE_NS,
	COUNTER_COUNT,
};

struct counters {
	__u64 of[COUNTER_COUNT];
};

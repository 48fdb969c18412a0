/* What a process, or several, used in the latest interval, and how fast their holdings grow. */
#pragma once

#include <stdint.h>

#include "bpf/counter_types.h"

#define GROWTH_INTERVALS 10

struct usage {
	uint64_t cpu_ns, wait_ns;
	struct counters counters;
	int64_t fds, threads, rss_bytes;
	uint32_t procs, ended;
};

void usage_include(struct usage *sum, const struct usage *part);

/* The last few readings. A zeroed one is empty. */
struct growth {
	uint64_t count;
	struct reading {
		uint64_t at;
		int64_t fds, threads;
	} readings[GROWTH_INTERVALS + 1];
};

struct rates {
	double fds, threads; /* a second */
};

/* Adds a reading, and gives the change since the oldest that is kept. */
struct rates growth_note(struct growth *growth, const struct usage *usage, uint64_t now);

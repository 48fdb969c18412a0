/* The books over time, in bounded room: when it is full, every other sample goes. */
#pragma once

#include "kernel/accounts.h"

struct sample {
	uint64_t t_ns, cpu_ns, wait_ns, fds, threads, rss_bytes;
};

struct timeline {
	VEC(struct sample) samples;
	uint64_t period_ns, due;
};

/* Takes a sample if one is due, and returns when the next is. */
uint64_t timeline_step(struct timeline *timeline, const struct books *books);
/* The report's `timeline`, ending with `last`. */
json_t *timeline_report(const struct timeline *timeline, const struct books *last, bool with_fds);
void timeline_free(struct timeline *timeline);

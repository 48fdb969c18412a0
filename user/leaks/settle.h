/*
 * When to stop scanning for leaks. It reads no clock and no file:
 *
 *	struct settle settle = settle_begin(options->settle_ns, now_ns(), waited);
 *	while (settle_sample(&settle, scan() == 0, now_ns(), waited) == SETTLE_AGAIN)
 *		sleep for settle.pause_ns;
 *
 * `waited_ns` is a running total of the time that the workload has spent waiting for a CPU.
 */
#pragma once

#include <stdint.h>

#define SETTLE_CLEAN_SAMPLES 3
/* However starved the workload is, settling ends after this many times the settle time. */
#define SETTLE_STRETCH_MAX 100

enum settle_step {
	SETTLE_AGAIN,
	SETTLE_CLEAN,
	SETTLE_DIRTY, /* time is up: report the latest sample */
};

struct settle {
	uint64_t allowed_ns, began_ns, waited_before_ns;
	uint64_t pause_ns; /* how long to wait before the next sample */
	unsigned clean_in_a_row;
	unsigned clean_needed; /* 1 where a clean state cannot turn dirty, as after an exit */
};

struct settle settle_begin(uint64_t settle_ns, uint64_t now, uint64_t waited_ns);

/* A leak is reported only from a dirty sample that was taken once the time was up. */
enum settle_step settle_sample(struct settle *settle, bool clean, uint64_t now, uint64_t waited_ns);

/* Whether a job was short of memory or waited for a disk, and why. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "bpf/stall_types.h"

/* What a job did over some stretch of time. */
struct time_spent {
	uint64_t wall_ns, running_ns, io_ns; /* the whole, and two parts of its split */
	uint64_t cpu_ns;
	struct stalls stalls;
	uint64_t written_bytes; /* to storage, whether or not they have reached it */
	bool under_pressure;	/* memory was being reclaimed from it */
};

void stalls_subtract(struct stalls *stalls, const struct stalls *before);

/* Whether a loss is worth a sentence. */
bool is_notable_loss(double ns, double wall_ns);

/* Summed over threads: reclaim, swap-in and reading evicted pages again. */
uint64_t memory_stall_ns(const struct time_spent *spent);
/* The part of the wall time that those took. */
uint64_t memory_loss_ns(const struct time_spent *spent);

enum disk_cause {
	DISK_NO_WAIT,
	DISK_QUOTA,
	DISK_NEIGHBOUR,
	DISK_UNNAMED, /* others' traffic, but nobody can be named */
	DISK_SYNCS,
	DISK_WRITES, /* throttled, since it dirties pages faster than the disk takes them */
	DISK_OWN,
	DISK_CAUSE_COUNT,
};

struct disk_judgement {
	enum disk_cause cause;
	uint64_t ns; /* of the wall time */
	/* These point into the evidence. */
	const struct disk_use *disk; /* or nullptr */
	struct blamed_neighbour {
		const struct disk_neighbour *neighbour;
		unsigned percent;  /* of the disk's traffic */
	} blamed[DISK_NEIGHBOURS]; /* largest first */
	size_t count;
};

struct disk_judgement judge_disk(const struct time_spent *spent,
				 const struct disk_evidence *evidence);

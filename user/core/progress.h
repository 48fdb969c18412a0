/* How long a job has slept without progress, from successive readings of its books. */
#pragma once

#include "kernel/accounts.h"

/* What has happened between two readings. */
struct interval {
	uint64_t from, to;
	uint64_t idle_ns;     /* asleep, less what is excused */
	uint64_t busy_ns;     /* on a CPU or in disk I/O */
	uint64_t work_ns;     /* CPU time that was no poll, or that a server used for the job */
	uint64_t evident_at;  /* the latest sign of progress that costs nothing to see */
	uint64_t transfer_at; /* the latest read or write that was progress */
	bool watched;	      /* reads and writes were looked at throughout */
};

struct effort {
	int64_t balance_ns, surplus_ns;
};

struct progress {
	/* Since the last progress. */
	uint64_t since, idle_ns;
	struct effort busy, work;
	uint64_t certain_ns; /* the part of idle_ns in which no progress can have been missed */

	uint64_t unclear_ns;	/* idle since the last evident progress */
	unsigned unclear_wakes; /* intervals since then in which it ran */
	uint64_t longest_ns;
};

/*
 * Returns whether there was progress. The longest stretch also counts up to `unwatched_ns` in which
 * the job ran and nobody looked at what it did.
 */
bool progress_update(struct progress *progress, const struct interval *interval,
		     uint64_t unwatched_ns);

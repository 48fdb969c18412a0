/* What one process holds, with peaks that the loader can start afresh. */
#pragma once

#include "kernel/members.h"

/* Each peak is the most since the reading before, and at least what is held now. */
struct process_peaks {
	uint64_t rss_peak_bytes; /* sampled from the kernel's counters, which lag */
	struct tally threads, fds;
	uint32_t table; /* of the fds; 0 if they are not followed */
};

/* `thread` is any of the process, or none if it has ended. Zeros once another has its slot. */
struct process_peaks process_take_peaks(struct engine *engine, const struct proc *proc,
					const struct thread *thread);

struct resident_reading {
	int64_t exact_bytes;
	int64_t counted_bytes, high_water_bytes; /* as the kernel's own counters have them */
};

int proc_read_resident(struct engine *engine, const struct proc *proc,
		       struct resident_reading *reading);

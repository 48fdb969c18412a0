#pragma once

#include <stdint.h>

/* Nanoseconds since boot, summed over all CPUs. `busy` includes the other two. */
struct machine_time {
	bool known;
	int64_t busy, interrupts, steal;
};

struct machine_time machine_time_read(void);

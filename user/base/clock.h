#pragma once

#include <stdint.h>
#include <sys/time.h>
#include <time.h>

#define MICROSECOND 1000ULL
#define MILLISECOND 1000000ULL
#define SECOND 1000000000ULL

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

/* Found when the programs are loaded. Weak, so that libbursar needs no other file for it. */
__attribute__((weak, visibility("hidden"))) int64_t time_namespace_offset;

/* The clock of bpf_ktime_get_ns(), which ignores time namespaces. */
static inline uint64_t now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC) - time_namespace_offset;
}

/* Rounds up, so that a timer never fires early. */
static inline struct timeval to_timeval(uint64_t ns)
{
	uint64_t us = (ns + MICROSECOND - 1) / MICROSECOND;

	return (struct timeval){ .tv_sec = (time_t)(us / 1000000),
				 .tv_usec = (long)(us % 1000000) };
}

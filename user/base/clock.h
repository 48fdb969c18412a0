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

/* The clock of bpf_ktime_get_ns(). */
static inline uint64_t now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

/* Rounds up, so that a timer never fires early. */
static inline struct timeval to_timeval(uint64_t ns)
{
	uint64_t us = (ns + MICROSECOND - 1) / MICROSECOND;

	return (struct timeval){ .tv_sec = (time_t)(us / 1000000),
				 .tv_usec = (long)(us % 1000000) };
}

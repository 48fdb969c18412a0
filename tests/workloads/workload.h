/* What the workloads share. A workload that cannot do its job exits with WORKLOAD_BROKEN. */
#pragma once

#include <err.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define WORKLOAD_BROKEN 99
#define MS 1000000LL
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Nothing waits or spins for longer, so a failed test leaves no process behind for good. */
#define LIFETIME_MS 120000

/* Keeps a function as a frame of its own, under its own name. */
#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

/* The result of a call that returns a negative number on failure. */
#define TRY(call) checked((call), #call)

static inline long checked(long result, const char *call)
{
	if (result < 0)
		err(WORKLOAD_BROKEN, "%s", call);
	return result;
}

static inline long number(const char *text)
{
	char *end;
	long value = strtol(text ? text : "", &end, 10);

	if (!text || end == text || *end)
		errx(WORKLOAD_BROKEN, "expected a number");
	return value;
}

static inline long long clock_ns(clockid_t clock)
{
	struct timespec now;

	TRY(clock_gettime(clock, &now));
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static inline void sleep_ms(long ms)
{
	struct timespec left = { ms / 1000, ms % 1000 * MS };

	while (nanosleep(&left, &left) && errno == EINTR)
		;
}

/* Uses this much of the calling thread's CPU time, however long that takes. */
static inline void spin_ms(long ms)
{
	long long end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + ms * MS;

	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end)
		for (volatile int i = 0; i < 5000; i++)
			;
}

static inline pthread_t start_thread(void *(*body)(void *), void *argument)
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, body, argument);
	if (errno)
		err(WORKLOAD_BROKEN, "pthread_create");
	return thread;
}

/* Waits for a child, or with -1 for any, and passes on its failure. */
static inline void reap(pid_t child)
{
	int status;

	TRY(waitpid(child, &status, __WALL));
	if (status)
		errx(WORKLOAD_BROKEN, "a child ended with wait status %#x", status);
}

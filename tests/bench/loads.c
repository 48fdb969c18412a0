/*
 * The loads that the benchmarks time.
 *
 *	loads open|switch|syscall BATCHES	print the ns that one operation took in the
 *						fastest batch. `open` leaves its last fd open
 *	loads leak STACKS EACH			leak fds, and print the monotonic clock
 *	loads hold PROCESSES FDS		print a line, and stay until the input ends
 */
#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "../workloads/workload.h"

#define BATCH 1000
#define DEPTH 7

static int there[2], back[2];

/* Calls `leaf` below frames of a usual size, whose return addresses spell `path`. */
static FRAME int descend(int depth, long path, int (*leaf)(void))
{
	volatile char locals[128];

	locals[0] = 0;
	if (!depth)
		return leaf();
	if (path & 1)
		return descend(depth - 1, path / 2, leaf) + locals[0];
	return descend(depth - 1, path / 2, leaf) - locals[0];
}

static FRAME int open_one(void)
{
	return TRY(open("/dev/null", O_RDONLY));
}

static FRAME int open_and_close(void)
{
	for (int i = 0; i < BATCH; i++)
		close(open_one());
	return 0;
}

static int round_trips(void)
{
	char byte = 0;

	for (int i = 0; i < BATCH; i++) {
		TRY(write(there[1], &byte, 1));
		TRY(read(back[0], &byte, 1));
	}
	return 0;
}

static int syscalls(void)
{
	for (int i = 0; i < BATCH; i++)
		syscall(SYS_getppid);
	return 0;
}

static void time_batches(int (*batch)(void), long count)
{
	long long best = LLONG_MAX;

	while (count--) {
		long long began = clock_ns(CLOCK_MONOTONIC);

		descend(DEPTH, 0, batch);

		long long took = clock_ns(CLOCK_MONOTONIC) - began;

		best = took < best ? took : best;
	}
	printf("took %.2f\n", (double)best / BATCH);
}

static void time_switches(long batches)
{
	char byte;

	TRY(pipe(there));
	TRY(pipe(back));
	if (!TRY(fork())) {
		close(there[1]);
		while (read(there[0], &byte, 1) > 0)
			TRY(write(back[1], &byte, 1));
		_exit(0);
	}
	time_batches(round_trips, batches);
	for (int end = 0; end < 2; end++) {
		close(there[end]);
		close(back[end]);
	}
	reap(-1);
}

static void leak(long stacks, long each)
{
	struct rlimit limit;

	TRY(getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = limit.rlim_max;
	TRY(setrlimit(RLIMIT_NOFILE, &limit));
	for (long i = 0; i < stacks * each; i++)
		descend(DEPTH, i % stacks, open_one);
}

static void hold(long processes, long fds)
{
	bool first = true;

	leak(1, fds);
	for (long i = 1; i < processes && first; i++)
		first = TRY(fork());
	if (first)
		dprintf(STDOUT_FILENO, "ready\n");
	while (getchar() != EOF)
		;
	while (wait(NULL) > 0)
		;
}

int main(int argc, char **argv)
{
	const char *load = argc > 2 ? argv[1] : "";

	if (!strcmp(load, "open")) {
		time_batches(open_and_close, number(argv[2]));
		descend(DEPTH, 0, open_one);
	} else if (!strcmp(load, "switch")) {
		time_switches(number(argv[2]));
	} else if (!strcmp(load, "syscall")) {
		time_batches(syscalls, number(argv[2]));
	} else if (!strcmp(load, "leak")) {
		leak(number(argv[2]), number(argv[3]));
		printf("%lld\n", clock_ns(CLOCK_MONOTONIC));
	} else if (!strcmp(load, "hold")) {
		hold(number(argv[2]), number(argv[3]));
	} else {
		errx(WORKLOAD_BROKEN, "usage: loads LOAD NUMBER...");
	}
	return 0;
}

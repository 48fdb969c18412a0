/* What begin plus end of a clean span costs, beside listing /proc/self/fd twice. Needs a run. */
#include <bursar.h>
#include <dirent.h>
#include <sys/resource.h>

#include "../workloads/workload.h"

#define ROUNDS 1000

static void one_span(void)
{
	struct bursar_result result = BURSAR_INIT(result);
	struct bursar_span *span;

	if (bursar_span_begin("clean", NULL, &span) || bursar_span_end(span, &result))
		errx(1, "%s", bursar_error());
	if (result.verdict != BURSAR_OK)
		errx(1, "a clean span did not pass: %s", result.text);
}

static void list_twice(void)
{
	for (int i = 0; i < 2; i++) {
		DIR *listing = opendir("/proc/self/fd");

		if (!listing)
			err(1, "/proc/self/fd");
		while (readdir(listing))
			;
		closedir(listing);
	}
}

static int by_size(const void *a, const void *b)
{
	return (*(const long long *)a > *(const long long *)b) -
	       (*(const long long *)a < *(const long long *)b);
}

static double median_us(void (*work)(void), int rounds)
{
	static long long times[ROUNDS];

	for (int i = 0; i < rounds; i++) {
		long long before = clock_ns(CLOCK_MONOTONIC);

		work();
		times[i] = clock_ns(CLOCK_MONOTONIC) - before;
	}
	qsort(times, rounds, sizeof(*times), by_size);

	long long median = times[rounds / 2];

	return (double)median / 1000;
}

/* A span that is fast because it looks at nothing would not see this. */
static void prove_that_it_looks(void)
{
	struct bursar_span_options options = BURSAR_INIT(options);
	struct bursar_result result = BURSAR_INIT(result);
	struct bursar_span *span;

	options.settle_ns = 1;
	if (bursar_span_begin("leaky", &options, &span))
		errx(1, "%s", bursar_error());

	int fd = (int)TRY(dup(0));

	if (bursar_span_end(span, &result) || result.leaks != 1)
		errx(1, "a leak went unseen");
	close(fd);
}

int main(void)
{
	struct rlimit files;

	TRY(getrlimit(RLIMIT_NOFILE, &files));
	files.rlim_cur = files.rlim_max;
	TRY(setrlimit(RLIMIT_NOFILE, &files));
	printf("%10s %14s %16s %7s\n", "extra fds", "begin + end", "two listings", "ratio");
	for (int fds = 0, open = 0; fds <= 10000; fds = fds ? 10 * fds : 1000) {
		for (; open < fds; open++)
			TRY(dup(0));

		double span = median_us(one_span, ROUNDS), listing = median_us(list_twice, 50);

		printf("%10d %11.0f us %13.0f us %7.2f\n", fds, span, listing, span / listing);
		prove_that_it_looks();
	}
	return 0;
}

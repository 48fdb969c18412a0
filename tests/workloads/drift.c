/*
 * Makes the kernel's RSS counters wrong. They take in a CPU's changes only every max(32, 2 * CPUs)
 * pages, and before Linux 6.2 a thread's only every 64 faults. So 64 threads, spread over the CPUs,
 * each change a few pages at a time. No scene holds more than 64 MiB.
 *
 * usage: drift SCENE
 */
#include <bursar.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "workload.h"

#define MIB (1L << 20)
#define PAGE 4096L
#define THREADS 64
#define PAGES_MAX 256 /* of one thread. Each 4 of them are 1 MiB in all */

static pthread_barrier_t turn;
static char *pages;
static int wanted;

static void *follow(void *argument)
{
	long index = (long)argument, held = 0;
	char *own = pages + index * PAGES_MAX * PAGE;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(index % sysconf(_SC_NPROCESSORS_ONLN), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	for (;;) {
		pthread_barrier_wait(&turn);
		while (held < wanted)
			own[held++ * PAGE] = 1;
		if (held > wanted)
			TRY(madvise(own + wanted * PAGE, (held - wanted) * PAGE, MADV_DONTNEED));
		held = wanted;
		pthread_barrier_wait(&turn);
	}
	return NULL;
}

/* Has each thread hold this many pages. */
static void hold(int count)
{
	wanted = count;
	pthread_barrier_wait(&turn);
	pthread_barrier_wait(&turn);
}

static void start_threads(void)
{
	pthread_barrier_init(&turn, NULL, THREADS + 1);
	for (long index = 0; index < THREADS; index++)
		start_thread(follow, (void *)index);
	hold(0);
}

/* From a walk of the page tables. */
static long resident_bytes(void)
{
	FILE *rollup = fopen("/proc/self/smaps_rollup", "re");
	char line[200];

	while (rollup && fgets(line, sizeof(line), rollup))
		if (!strncmp(line, "Rss:", 4))
			return fclose(rollup), 1024 * strtol(line + 4, NULL, 10);
	errx(WORKLOAD_BROKEN, "cannot read smaps_rollup");
}

static struct bursar_span *begin(const char *name, uint64_t flags, long growth_mib)
{
	struct bursar_span_options options = { .size = sizeof(options),
					       .flags = flags | BURSAR_PROCESS_WIDE,
					       .growth_bytes = growth_mib * MIB,
					       .leaks = "none" };
	struct bursar_span *span;

	if (bursar_span_begin(name, &options, &span))
		errx(WORKLOAD_BROKEN, "%s", bursar_error());
	return span;
}

static void end(struct bursar_span *span)
{
	struct bursar_result result = { .size = sizeof(result) };

	if (bursar_span_end(span, &result))
		errx(WORKLOAD_BROKEN, "%s", bursar_error());
	fputs(result.text, stderr);
}

/* Prints by how much the process truly grew. */
static void grow_in_span(const char *name, uint64_t flags, long limit_mib, int to, bool overlapped)
{
	long before = resident_bytes();
	struct bursar_span *other = overlapped ? begin("other", 0, 0) : NULL;
	struct bursar_span *span = begin(name, flags, limit_mib);

	hold(to);
	printf("{\"grown\": %ld}\n", resident_bytes() - before);
	fflush(stdout);
	end(span);
	if (other)
		end(other);
}

/* The first span grows by 12 MiB that the counters miss, the second by 20 that they take for 32. */
static void spans(bool overlapped)
{
	start_threads();
	grow_in_span("hidden", 0, 8, 48, overlapped);
	grow_in_span("overstated", BURSAR_KILL, 24, 128, overlapped);
}

static void watch(void)
{
	struct bursar_span *span;

	if (bursar_watch("watched", 0, 8 * MIB, &span))
		errx(WORKLOAD_BROKEN, "%s", bursar_error());
	start_threads();
	hold(48);
	spin_ms(3000);
}

/* It never holds more than 36 MiB of its own, and ends while the counters say 60. */
static void finish_high(void)
{
	start_threads();
	hold(130);
	hold(16);
	if (mmap(NULL, 28 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
		 -1, 0) == MAP_FAILED)
		err(WORKLOAD_BROKEN, "mmap");
	sleep_ms(1);
}

/* 80 processes hold 400 KiB each. They keep out of libc, whose pages would show in the counters. */
static void small_ones(void)
{
	for (int child = 0; child < 80; child++) {
		if (TRY(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)))
			continue;
		for (int page = 0; page < 100; page++)
			((volatile char *)pages)[page * PAGE] = 1;
		syscall(SYS_nanosleep, &(struct timespec){ .tv_sec = 20 }, NULL);
		syscall(SYS_exit, 0);
	}
	while (wait(NULL) > 0)
		;
}

int main(int argc, char **argv)
{
	const char *scene = argc > 1 ? argv[1] : "";

	pages = mmap(NULL, THREADS * PAGE * PAGES_MAX, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (pages == MAP_FAILED)
		err(WORKLOAD_BROKEN, "mmap");
	madvise(pages, THREADS * PAGE * PAGES_MAX, MADV_NOHUGEPAGE);
	if (!strcmp(scene, "spans") || !strcmp(scene, "overlaps"))
		spans(*scene == 'o');
	else if (!strcmp(scene, "watch"))
		watch();
	else if (!strcmp(scene, "finish-high"))
		finish_high();
	else if (!strcmp(scene, "small-ones"))
		small_ones();
	else
		errx(WORKLOAD_BROKEN, "no such scene");
}

/*
 * Strains memory and disks. Its arguments are steps, which it performs in order. A step marked with
 * a star goes on for the time that `for` has set.
 *
 *   for MS               how long
 *   name NAME            takes that name
 *   mark FILE            appends a line to it
 *   hold MIB             locks that much memory
 *   leave MIB            locks all of the machine's memory but that much
 *   spin, sleep          (*)
 *   cycle MIB            (*) goes round that much anonymous memory
 *   map FILE MIB         (*) touches random pages of a mapped file
 *   scan FILE MIB        (*) reads that much of a file over and over
 *   fsync FILE, dsync FILE, msync FILE   (*) small writes, each made durable in that way
 *   dirty FILE MIB       (*) writes that much of a file over and over, through the cache
 *   read FILE KIB, write FILE KIB        (*) direct I/O in requests of that size
 *   trickle FILE         (*) five small direct writes a second
 *   swap LIMIT MIB       fills that much memory, lifts the limit in that file, reads the memory
 *                        again, and prints for how many ns it slept meanwhile
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "workload.h"

#define KIB 1024L
#define MIB (KIB * KIB)
#define PAGE (4 * KIB)

static long duration_ms = LIFETIME_MS;
static alignas(PAGE) char buffer[MIB];

#define REPEAT(round)                                                                 \
	for (long long end = clock_ns(CLOCK_MONOTONIC) + duration_ms * MS, round = 0; \
	     !round || clock_ns(CLOCK_MONOTONIC) < end; round++)

static volatile char *map(long bytes, int flags, int fd)
{
	void *pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, fd, 0);

	if (pages == MAP_FAILED)
		err(WORKLOAD_BROKEN, "mmap");
	madvise(pages, bytes, MADV_NOHUGEPAGE);
	return pages;
}

static volatile char *anonymous(long bytes)
{
	return map(bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

static int open_file(const char *path, int flags)
{
	return (int)TRY(open(path, O_RDWR | O_CREAT | flags, 0600));
}

/* The number after `key` in a file of /proc. */
static long long proc_number(const char *path, const char *key)
{
	char text[4096] = "";
	int fd = (int)TRY(open(path, O_RDONLY));

	TRY(read(fd, text, sizeof(text) - 1));
	close(fd);
	return strtoll(strstr(text, key) + strlen(key), nullptr, 10);
}

static void hold(long bytes)
{
	TRY(mlock((void *)anonymous(bytes), bytes));
}

static void cycle(long bytes)
{
	volatile char *pages = anonymous(bytes);

	REPEAT(round)
	pages[round * PAGE % bytes] = 1;
}

static void touch_randomly(const char *path, long bytes)
{
	volatile char *pages = map(bytes, MAP_SHARED, open_file(path, 0));

	REPEAT(round)
	(void)pages[random() % bytes];
}

static void transfer(const char *path, int flags, bool writes, long size, long bytes)
{
	int fd = open_file(path, flags);

	REPEAT(round)
	TRY(writes ? pwrite(fd, buffer, size, round * size % bytes)
		   : pread(fd, buffer, size, round * size % bytes));
}

static void sync_often(const char *path, bool mapped)
{
	int fd = open_file(path, 0);
	volatile char *page = map(PAGE, MAP_SHARED, fd);

	TRY(write(fd, buffer, PAGE));
	REPEAT(round)
	{
		if (mapped)
			*page = 1;
		else
			TRY(write(fd, buffer, 100));
		TRY(mapped ? msync((void *)page, PAGE, MS_SYNC) : fsync(fd));
	}
}

static void trickle(const char *path)
{
	int fd = open_file(path, O_DIRECT);

	REPEAT(round)
	{
		TRY(pwrite(fd, buffer, PAGE, 0));
		sleep_ms(200);
	}
}

/* Rises while the thread is neither on a CPU nor waiting for one. */
static long long asleep_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC) - clock_ns(CLOCK_THREAD_CPUTIME_ID) -
	       proc_number("/proc/self/schedstat", " ");
}

static void swap_out_and_in(const char *limit, long bytes)
{
	/* So that no other page is swapped in, outside the time that is measured. */
	TRY(mlockall(MCL_CURRENT | MCL_ONFAULT));

	volatile char *pages = anonymous(bytes);

	memset((void *)pages, 1, bytes);
	/* What the limit has pushed out stays out, and reading it needs no reclaim. */
	TRY(write(open_file(limit, 0), "1G", 2));

	long long before = asleep_ns();

	for (long at = 0; at < bytes; at += PAGE)
		(void)pages[at];
	printf("%lld\n", asleep_ns() - before);
}

/* Each returns how many arguments it has used, or 0 if the step is not one of its own. */
static int memory_step(const char *step, char **argv)
{
	if (!strcmp(step, "hold"))
		hold(number(argv[1]) * MIB);
	else if (!strcmp(step, "leave"))
		hold(proc_number("/proc/meminfo", "MemAvailable:") * KIB - number(argv[1]) * MIB);
	else if (!strcmp(step, "cycle"))
		cycle(number(argv[1]) * MIB);
	else
		return 0;
	return 2;
}

static int sync_step(const char *step, char **argv)
{
	if (!strcmp(step, "fsync") || !strcmp(step, "msync"))
		sync_often(argv[1], *step == 'm');
	else if (!strcmp(step, "dsync"))
		transfer(argv[1], O_DSYNC, true, 100, MIB);
	else if (!strcmp(step, "trickle"))
		trickle(argv[1]);
	else
		return 0;
	return 2;
}

static int file_step(const char *step, char **argv)
{
	if (!strcmp(step, "map"))
		touch_randomly(argv[1], number(argv[2]) * MIB);
	else if (!strcmp(step, "swap"))
		swap_out_and_in(argv[1], number(argv[2]) * MIB);
	else if (!strcmp(step, "scan") || !strcmp(step, "dirty"))
		transfer(argv[1], 0, *step == 'd', 64 * KIB, number(argv[2]) * MIB);
	else if (!strcmp(step, "read") || !strcmp(step, "write"))
		transfer(argv[1], O_DIRECT, *step == 'w', number(argv[2]) * KIB, MIB);
	else
		return 0;
	return 3;
}

static int plain_step(const char *step, char **argv)
{
	bool spins = !strcmp(step, "spin");

	if (spins || !strcmp(step, "sleep")) {
		REPEAT(round)
		spins ? spin_ms(1) : sleep_ms(duration_ms);
		return 1;
	}
	if (!strcmp(step, "for"))
		duration_ms = number(argv[1]);
	else if (!strcmp(step, "name"))
		TRY(prctl(PR_SET_NAME, argv[1]));
	else if (!strcmp(step, "mark"))
		TRY(write(open_file(argv[1], O_APPEND), "\n", 1));
	else
		errx(WORKLOAD_BROKEN, "no such step: %s", step);
	return 2;
}

int main(int, char **argv)
{
	for (argv++; *argv;)
		argv += memory_step(*argv, argv)
				?: sync_step(*argv, argv)
				?: file_step(*argv, argv)
				?: plain_step(*argv, argv);
	return 0;
}

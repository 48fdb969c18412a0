/*
 * A large parent with idle forks, of which some then take more memory.
 *
 * usage: forks WHO HOW MIB [CPU_US_PER_MIB]
 *   WHO  parent, child (one of them) or all (the children, MIB in all)
 *   HOW  private (new pages), shared (new shared pages) or copy (writes to inherited pages)
 *
 * The file `taken` counts the pages that all have touched, the parent's first ones included. It is
 * a mapped 64-bit number, so it is right even after a KILL.
 */
#include <fcntl.h>
#include <sys/mman.h>

#include "workload.h"

#define MIB (1L << 20)
#define PAGE 4096
#define PARENT_MIB 300
#define FORKS 100
#define MIB_MAX 600

static _Atomic uint64_t *taken;

static char *map(long bytes, int flags, int fd)
{
	char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, fd, 0);

	if (start == MAP_FAILED)
		err(WORKLOAD_BROKEN, "mmap");
	madvise(start, bytes, MADV_NOHUGEPAGE);
	return start;
}

static FRAME void touch(volatile char *start, long mib, long cpu_us)
{
	for (long done = 0; done < mib; done++) {
		long long until = clock_ns(CLOCK_THREAD_CPUTIME_ID) + 1000 * cpu_us;

		for (long at = 0; at < MIB; at += PAGE, ++*taken)
			start[done * MIB + at] = 1;
		while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < until)
			;
	}
}

static void take(const char *how, char *inherited, long mib, long cpu_us)
{
	int flags = MAP_ANONYMOUS | (strcmp(how, "shared") ? MAP_PRIVATE : MAP_SHARED);

	touch(strcmp(how, "copy") ? map(mib * MIB, flags, -1) : inherited, mib, cpu_us);
}

static void await_close(int fd)
{
	TRY(read(fd, &(char){ 0 }, 1));
}

int main(int argc, char **argv)
{
	if (argc < 4)
		errx(WORKLOAD_BROKEN, "usage: forks WHO HOW MIB [CPU_US_PER_MIB]");

	const char *how = argv[2];
	int takers = !strcmp(argv[1], "all") ? FORKS : !strcmp(argv[1], "child");
	long mib = number(argv[3]), cpu_us = argc > 4 ? number(argv[4]) : 0;
	int file = (int)TRY(open("taken", O_RDWR | O_CREAT | O_TRUNC, 0644));
	int go[2], done[2], leave[2];

	if (mib < 1 || mib > (strcmp(how, "copy") || takers > 1 ? MIB_MAX : PARENT_MIB))
		errx(WORKLOAD_BROKEN, "MIB is out of range");
	TRY(ftruncate(file, sizeof(*taken)));
	taken = (void *)map(sizeof(*taken), MAP_SHARED, file);
	TRY(pipe(go) | pipe(done) | pipe(leave));

	char *inherited = map(PARENT_MIB * MIB, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	touch(inherited, PARENT_MIB, 0);
	for (int child = 0; child < FORKS; child++) {
		if (TRY(fork()))
			continue;
		close(go[1]);
		close(leave[1]);
		if (child < takers) {
			await_close(go[0]);
			take(how, inherited, mib / takers, cpu_us);
		}
		close(done[1]);
		await_close(leave[0]);
		_exit(0);
	}
	close(go[1]);
	close(done[1]);
	if (!takers)
		take(how, inherited, mib, cpu_us);
	await_close(done[0]);
	sleep_ms(500);
	close(leave[1]);
	for (int child = 0; child < FORKS; child++)
		reap(-1);
}

/*
 * Processes that take turns at random: one forks, exits, or writes to, maps or frees a region.
 * After each step the sum of their PSS is taken, and its peak is printed. They hold at most 130
 * MiB.
 *
 * usage: share_random SEED STEPS
 */
#include <sys/mman.h>

#include "workload.h"

#define PROCS 6
#define REGIONS 4
#define REGION_BYTES (4L << 20)

static struct table {
	_Atomic int turn; /* a place in `pids`; -1 at the end */
	unsigned seed;
	long steps, peak;
	pid_t pids[PROCS];
} *table;
static char *regions;
static int file;

static int pick(int count)
{
	return rand_r(&table->seed) % count;
}

static long pss_of(pid_t pid)
{
	char text[200];
	long kib = -1;

	snprintf(text, sizeof(text), "/proc/%d/smaps_rollup", pid);

	FILE *rollup = fopen(text, "re");

	while (rollup && fgets(text, sizeof(text), rollup))
		if (!strncmp(text, "Pss:", 4))
			kib = strtol(text + 4, NULL, 10);
	if (kib < 0)
		errx(WORKLOAD_BROKEN, "cannot read the PSS of %d", pid);
	fclose(rollup);
	return 1024 * kib;
}

/* Frees what was there. With an fd, maps a random part of the file that all share. */
static void map(int region, int fd)
{
	int flags = MAP_FIXED | (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED);

	if (mmap(regions + region * REGION_BYTES, REGION_BYTES, PROT_READ | PROT_WRITE, flags, fd,
		 fd < 0 ? 0 : pick(REGIONS) * REGION_BYTES) == MAP_FAILED)
		err(WORKLOAD_BROKEN, "mmap");
}

static void pass_turn(void)
{
	long sum = 0;
	int next;

	for (int place = 0; place < PROCS; place++)
		sum += table->pids[place] ? pss_of(table->pids[place]) : 0;
	table->peak = sum > table->peak ? sum : table->peak;
	do
		next = pick(PROCS);
	while (!table->pids[next]);
	table->turn = --table->steps ? next : -1;
}

/* Returns the place of the process that returns. */
static int step(int own)
{
	int action = pick(10), region = pick(REGIONS), place = pick(PROCS);

	if (action < 3 && !table->pids[place]) {
		pid_t child = (pid_t)TRY(fork());

		if (!child)
			return place;
		table->pids[place] = child;
	} else if (action == 3 && own) {
		munmap(regions, REGIONS * REGION_BYTES);
		table->pids[own] = 0;
		pass_turn();
		_exit(0);
	} else if (action >= 4) {
		if (action >= 7)
			map(region, action == 7 ? -1 : file);
		if (action != 7)
			memset(regions + region * REGION_BYTES, action, REGION_BYTES);
	}
	pass_turn();
	return own;
}

int main(int argc, char **argv)
{
	long long give_up = clock_ns(CLOCK_MONOTONIC) + LIFETIME_MS * MS;
	int own = 0;

	table = mmap(NULL, sizeof(*table), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	regions = mmap(NULL, REGIONS * REGION_BYTES, PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (argc != 3 || table == MAP_FAILED || regions == MAP_FAILED)
		errx(WORKLOAD_BROKEN, "usage: share_random SEED STEPS");
	*table = (struct table){ 0, number(argv[1]), number(argv[2]), .pids = { getpid() } };
	file = (int)TRY(memfd_create("shared", 0));
	TRY(ftruncate(file, REGIONS * REGION_BYTES));
	while (table->turn >= 0 && clock_ns(CLOCK_MONOTONIC) < give_up) {
		if (table->turn == own)
			own = step(own);
		else
			sleep_ms(1);
	}
	if (!own)
		printf("{\"peak\": %ld}\n", table->peak);
}

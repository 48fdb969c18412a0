/*
 * fd_random SEED STEPS: random operations on fds, among forks, execs and threads. One task acts at
 * a time, so a seed always gives the same run. Every process testifies to its table.
 */
#include <sys/mman.h>

#include "table.h"

struct walk {
	struct table table;
	unsigned seed;
	long steps;
};

static void wander(struct walk *walk, long steps);

static int pick(struct walk *walk, int choices)
{
	return rand_r(&walk->seed) % choices;
}

/* Mostly a low number, so that it is often in use. */
static int any_fd(struct walk *walk)
{
	return 3 + pick(walk, pick(walk, 8) ? 16 : TABLE_SIZE - 32);
}

static int maybe(struct walk *walk, int flag)
{
	return pick(walk, 3) ? 0 : flag;
}

/*
 * A copy that puts an inherited file back under its old number is the same fd by identity and a
 * new one by history. Neither answer is wrong, so it is taken out again.
 */
static void settle_copy(struct walk *walk, int fd)
{
	observe(&walk->table);
	if (fd >= 0 && walk->table.now[fd] == walk->table.at_start[fd])
		close(fd);
}

static void do_open(struct walk *walk)
{
	TRY(memfd_create("random", maybe(walk, MFD_CLOEXEC)));
}

static void do_pipe(struct walk *walk)
{
	int ends[2];

	TRY(pipe2(ends, maybe(walk, O_CLOEXEC)));
}

static void do_dup(struct walk *walk)
{
	int from = any_fd(walk);

	settle_copy(walk, fcntl(from, F_DUPFD, any_fd(walk)));
}

static void do_dup3(struct walk *walk)
{
	int from = any_fd(walk), to = any_fd(walk);

	/* Replacing a file with itself would not show in the table. */
	if (walk->table.now[from] != walk->table.now[to])
		settle_copy(walk, dup3(from, to, maybe(walk, O_CLOEXEC)));
}

static void do_pass(struct walk *walk)
{
	int fd = any_fd(walk), ends[2];

	if (!walk->table.now[fd])
		return;
	TRY(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
	send_fd(ends[0], fd);
	settle_copy(walk, receive_fd(ends[1]));
	close(ends[0]);
	close(ends[1]);
}

static void do_close(struct walk *walk)
{
	close(any_fd(walk));
}

static void do_close_range(struct walk *walk)
{
	int first = any_fd(walk), last = first + pick(walk, 12);

	TRY(close_range(first, last, maybe(walk, CLOSE_RANGE_CLOEXEC)));
}

static void *wander_briefly(void *walk)
{
	wander(walk, 5);
	return NULL;
}

static void do_thread(struct walk *walk)
{
	pthread_join(start_thread(wander_briefly, walk), NULL);
}

static void do_fork(struct walk *walk)
{
	long share = walk->steps / 8;

	walk->steps -= share;
	if (TRY(fork())) {
		reap(-1);
		return;
	}
	begin(&walk->table);
	walk->seed = ~walk->seed;
	walk->steps = share;
	wander(walk, share);
	testify(&walk->table);
	_exit(0);
}

static void do_exec(struct walk *walk)
{
	char seed[24], steps[24];

	snprintf(seed, sizeof(seed), "%u", walk->seed);
	snprintf(steps, sizeof(steps), "%ld", walk->steps);
	testify_exec(&walk->table);
	TRY(execl("/proc/self/exe", "fd_random", seed, steps, NULL));
}

static void wander(struct walk *walk, long steps)
{
	static const struct {
		int percent;
		void (*run)(struct walk *walk);
	} moves[] = {
		{ 15, do_open }, { 8, do_pipe },	{ 8, do_dup },	  { 15, do_dup3 },
		{ 6, do_pass },	 { 28, do_close },	{ 7, do_thread }, { 5, do_fork },
		{ 2, do_exec },	 { 6, do_close_range },
	};

	while (steps-- > 0 && walk->steps-- > 0) {
		int roll = pick(walk, 100), move = 0;

		while ((roll -= moves[move].percent) >= 0)
			move++;
		moves[move].run(walk);
		observe(&walk->table);
	}
}

int main(int argc, char **argv)
{
	struct walk walk = { 0 };

	if (argc != 3)
		errx(WORKLOAD_BROKEN, "usage: fd_random SEED STEPS");
	walk.seed = number(argv[1]);
	walk.steps = number(argv[2]);
	begin(&walk.table);
	wander(&walk, walk.steps);
	testify(&walk.table);
	return 0;
}

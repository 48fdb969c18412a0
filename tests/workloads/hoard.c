/*
 * hoard FDS PLACES [PROCESSES]: each of the processes in turn (1) exits with that many fds open,
 * from that many different stacks.
 */
#include <fcntl.h>
#include <sys/resource.h>

#include "workload.h"

static void descend(long place);

static FRAME void by_even(long place)
{
	descend(place / 2);
}

static FRAME void by_odd(long place)
{
	descend((place - 1) / 2);
}

/* The binary digits of `place` choose the calls on the way to open(). */
static FRAME void descend(long place)
{
	if (place == 1)
		TRY(open("/dev/null", O_RDONLY));
	else
		(place % 2 ? by_odd : by_even)(place);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(WORKLOAD_BROKEN, "usage: hoard FDS PLACES [PROCESSES]");

	long fds = strtol(argv[1], NULL, 10), places = strtol(argv[2], NULL, 10);
	struct rlimit limit;

	TRY(getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = limit.rlim_max;
	TRY(setrlimit(RLIMIT_NOFILE, &limit));
	for (long left = argc > 3 ? strtol(argv[3], NULL, 10) : 1; left; left--) {
		int status;

		if (!TRY(fork())) {
			for (long i = 0; i < fds; i++)
				descend(1 + i % places);
			_exit(0);
		}
		if (TRY(wait(&status)) && status)
			return WORKLOAD_BROKEN;
	}
	return 0;
}

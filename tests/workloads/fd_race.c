/*
 * fd_race OPENERS ROUNDS: threads open and close fds beside one whose syscalls might give an fd, so
 * that the table is compared with the ledger while their events are on the way.
 */
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/ioctl.h>

#include "workload.h"

static long rounds;
static atomic_long at_work;

static void *churn(void *unused)
{
	for (long i = 0; i < rounds; i++)
		TRY(close((int)TRY(open("/dev/null", O_RDONLY))));
	at_work--;
	return unused;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(WORKLOAD_BROKEN, "usage: fd_race OPENERS ROUNDS");
	rounds = number(argv[2]);
	at_work = number(argv[1]);
	for (long i = at_work; i > 0; i--)
		pthread_detach(start_thread(churn, NULL));
	while (at_work)
		TRY(ioctl(STDIN_FILENO, FIONCLEX));
	return 0;
}

/*
 * one_of_each: holds a file, a pipe, an eventfd, a thread, a child and a shared mapping, and prints
 * a line. On SIGUSR1 it opens one more file and prints another.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "workload.h"

#define MAPPED (1 << 16)

static void *stay(void *unused)
{
	sleep_ms(LIFETIME_MS);
	return unused;
}

static void map_memory(void)
{
	int fd = (int)TRY(memfd_create("cache", 0));

	TRY(ftruncate(fd, MAPPED));
	memset(mmap(NULL, MAPPED, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), 1, MAPPED);
	close(fd);
}

int main(void)
{
	sigset_t go_on = { 0 };
	int ends[2], caught;

	alarm(LIFETIME_MS / 1000);
	sigaddset(&go_on, SIGUSR1);
	sigprocmask(SIG_BLOCK, &go_on, NULL);
	TRY(close_range(3, ~0U, 0));
	if (!TRY(fork()))
		return prctl(PR_SET_PDEATHSIG, SIGKILL) || stay(NULL);
	TRY(open("/dev/null", O_RDONLY));
	TRY(pipe(ends));
	TRY(eventfd(0, 0));
	map_memory();
	start_thread(stay, NULL);
	TRY(write(STDOUT_FILENO, "\n", 1));
	sigwait(&go_on, &caught);
	TRY(open("/dev/zero", O_RDONLY));
	TRY(write(STDOUT_FILENO, "\n", 1));
	return !!stay(NULL);
}

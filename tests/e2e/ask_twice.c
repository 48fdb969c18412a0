/* Asks the kernel twice for the fds of a child, and prints how each question went. */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/error.h"
#include "kernel/members.h"

static void count_fd(void *count, const struct event_head *event)
{
	*(int *)count += event->type == EVENT_FD;
}

int main(void)
{
	close_range(3, ~0U, 0);

	pid_t child = fork();
	struct engine *engine;

	if (!child)
		return prctl(PR_SET_PDEATHSIG, SIGKILL) ?: (int)sleep(60);
	if (engine_open(&engine, &(struct engine_setup){ .fd_source = FD_SOURCE_SYSCALL }))
		errx(1, "%s", failure());

	int account = account_open(
		engine, &(struct account_setup){ .flags = ACCOUNT_FDS, .owner = ANY_OWNER });

	if (account < 0 || members_adopt(engine, account, ADOPT_PROCESS, child, 0) != 1)
		errx(1, "%s", failure());
	for_each_thread_in(thread, engine, account) {
		int counts[2] = {};
		bool first = ask_holdings(engine, thread, 0, count_fd, &counts[0]);
		bool second = ask_holdings(engine, thread, 0, count_fd, &counts[1]);

		printf("%s %d, %s %d\n", first ? "answered" : "failed", counts[0],
		       second ? "answered" : "failed", counts[1]);
	}
	engine_close(engine);
	return 0;
}

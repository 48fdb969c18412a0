#include "launch/guardian.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "base/status.h"
#include "launch/descendants.h"

struct guardian {
	int channel;
	pid_t command;
	pid_t group, group_in_procfs; /* bursar's */
	bool guards;
	struct spared spared;
};

static void reap(void *context)
{
	struct guardian *guardian = context;
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
		struct order news = { NEWS_ENDED, shell_status(status) };

		if (pid == guardian->command) {
			send(guardian->channel, &news, sizeof(news), MSG_NOSIGNAL);
			guardian->command = 0;
		}
	}
}

/* As timeout(1) does, the signal also goes to the rest of the job. */
static void pass_on(struct guardian *guardian, int signal)
{
	if (guardian->command && getpgid(guardian->command) != guardian->group)
		kill(guardian->command, signal);
	descendants_signal(signal, guardian->group_in_procfs, &guardian->spared);
}

/* Returns false once bursar has gone. */
static bool obey(struct guardian *guardian)
{
	struct order order;

	if (recv(guardian->channel, &order, sizeof(order), 0) != sizeof(order))
		return false;
	if (order.what == ORDER_GUARD)
		guardian->guards = order.value;
	else if (order.what == ORDER_SPARE)
		spared_add(&guardian->spared, order.value);
	else
		pass_on(guardian, order.value);
	return true;
}

void guardian_serve(int channel, pid_t command)
{
	struct guardian guardian = { dup2(channel, 0), command, getpgrp(),
				     .group_in_procfs = group_in_procfs() };
	struct signalfd_siginfo info;
	sigset_t children;

	/* Whoever reads the command's output to its end must not wait for us. */
	close_range(1, ~0U, 0);
	/* A KILL to bursar's whole group must leave us. */
	setpgid(0, 0);
	prctl(PR_SET_NAME, "bursar-guard");
	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);

	struct pollfd watched[] = { { guardian.channel, POLLIN, 0 },
				    { signalfd(-1, &children, 0), POLLIN, 0 } };

	for (;;) {
		poll(watched, 2, -1);
		if (watched[1].revents && read(watched[1].fd, &info, sizeof(info)) > 0)
			reap(&guardian);
		if (watched[0].revents && !obey(&guardian))
			break;
	}
	if (guardian.guards)
		descendants_kill(&guardian.spared, reap, &guardian);
	_exit(0);
}

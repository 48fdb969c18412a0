#include "launch/guardian.h"

#include <poll.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/locate.h"
#include "launch/descendants.h"
#include "launch/helper.h"
#include "launch/oom_score.h"
#include "launch/relay.h"

/* After the command, for the kernel to finish killing a whole cgroup: see OOM_EXEMPT. */
#define EXEMPT_MS 1000

struct guardian {
	int channel;
	pid_t bursar, command;
	bool guards;
	bool wakes_bursar; /* it may have stopped along with the command */
	bool has_job_control;
	struct proc_list spared;
};

static void tell(const struct guardian *guardian, struct order news)
{
	send(guardian->channel, &news, sizeof(news), MSG_NOSIGNAL);
}

static void command_changed(struct guardian *guardian, int status)
{
	if (!WIFCONTINUED(status))
		tell(guardian, (struct order){ NEWS_STATUS, status });
	if (WIFSTOPPED(status))
		guardian->wakes_bursar = true;
	else if (guardian->wakes_bursar && getppid() == guardian->bursar)
		kill(guardian->bursar, SIGCONT);
	if (WIFEXITED(status) || WIFSIGNALED(status))
		guardian->command = 0;
}

static void reap(void *context)
{
	struct guardian *guardian = context;
	int flags = WNOHANG | __WALL | (guardian->has_job_control ? WUNTRACED | WCONTINUED : 0);
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, flags)) > 0;)
		if (pid == guardian->command)
			command_changed(guardian, status);
}

/* Returns false once bursar has gone. */
static bool obey(struct guardian *guardian)
{
	struct proc_stat process;
	struct order order;

	if (recv(guardian->channel, &order, sizeof(order), 0) != sizeof(order))
		return false;
	if (order.what == ORDER_GUARD)
		guardian->guards = order.value;
	else if (proc_stat_of_pid(order.value, &process))
		*vec_push(&guardian->spared.list) = process;
	return true;
}

void guardian_serve(int channel, pid_t command, const char *address, int bursars_oom_score)
{
	struct guardian guardian = { channel, getppid(), command,
				     .has_job_control = job_control() != NO_JOB_CONTROL };
	struct signalfd_siginfo info;
	sigset_t children;

	/* A member that has lost BURSAR_SOCKET reads the address from our command line. */
	helper_become(GUARDIAN_NAME, address, channel,
		      bursars_oom_score < 0 ? channel : bursars_oom_score);
	oom_score_set_own(OOM_EXEMPT);
	/*
	 * A KILL to bursar's whole group must leave us. The kernel takes a parent in another group
	 * of the same session for a shell that can resume the command, and only then lets TSTP stop
	 * it.
	 */
	if (guardian.has_job_control)
		setpgid(0, 0);
	else
		setsid();
	tell(&guardian, (struct order){ NEWS_READY, 0 });
	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);

	struct pollfd watched[] = { { channel, POLLIN, 0 },
				    { signalfd(-1, &children, 0), POLLIN, 0 } };

	for (bool exempt = true;;) {
		if (!poll(watched, 2, exempt && !guardian.command ? EXEMPT_MS : -1)) {
			oom_score_set(bursars_oom_score, OOM_LAST);
			exempt = false;
		}
		if (watched[1].revents && read(watched[1].fd, &info, sizeof(info)) > 0)
			reap(&guardian);
		if (watched[0].revents && !obey(&guardian))
			break;
	}

	unsigned left = guardian.guards ? descendants_kill(&guardian.spared, reap, &guardian) : 0;

	_exit((int)MIN(left, UINT8_MAX));
}

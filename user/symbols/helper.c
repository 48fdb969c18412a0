#include "symbols/helper.h"

#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/procfs.h"
#include "symbols/protocol.h"
#include "symbols/sandbox.h"

#define TICK_MS 50

static _Noreturn void run_child(const struct helper *helper, int socket, pid_t parent)
{
	prctl(PR_SET_NAME, "bursar-symbols");
	if (sandbox_enter(socket, parent))
		_exit(EXIT_OWN_ERROR);
	helper->serve(SANDBOX_SOCKET);
	_exit(0);
}

static int start(struct helper *helper)
{
	pid_t parent = getpid();
	sigset_t all, before;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return fail_errno("cannot make a socket for the symbol helper");

	auto_close int ours = ends[0];
	auto_close int theirs = ends[1];

	/* They stay blocked in the child, whose answers Ctrl-C needs. Faults still kill. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);

	pid_t pid = fork();

	if (pid == 0)
		run_child(helper, theirs, parent);
	sigprocmask(SIG_SETMASK, &before, NULL);
	if (pid < 0)
		return fail_errno("cannot start the symbol helper");
	helper->pid = pid;
	helper->socket = take_fd(&ours);
	return 0;
}

void helper_stop(struct helper *helper)
{
	if (!helper->pid)
		return;
	close(helper->socket);
	/* With SIGCHLD ignored a dead child is reaped at once, and its PID may be another's. */
	if (waitpid(helper->pid, NULL, WNOHANG) == 0 && kill(helper->pid, SIGKILL) == 0)
		TEMP_FAILURE_RETRY(waitpid(helper->pid, NULL, 0));
	helper->pid = 0;
}

static uint64_t cpu_used(const struct helper *helper)
{
	clockid_t clock;

	return clock_getcpuclockid(helper->pid, &clock) ? helper->cpu_before_ns : clock_ns(clock);
}

static bool is_runnable(const struct helper *helper)
{
	auto_close int dir = procfs_open(helper->pid);
	auto_free char *status = dir < 0 ? NULL : procfs_read(dir, "status", NULL);

	return status && strstr(status, "\nState:\tR");
}

int helper_request(struct helper *helper, const void *data, size_t size, int fd)
{
	/* One that died since its last answer costs nothing. */
	if (!helper->pid || message_send(helper->socket, data, size, fd)) {
		helper_stop(helper);

		int error = start(helper);

		if (!error)
			error = message_send(helper->socket, data, size, fd);
		if (error)
			return error;
	}
	helper->cpu_before_ns = cpu_used(helper);
	helper->asleep_ns = 0;
	return 0;
}

ssize_t helper_receive(struct helper *helper, void *data, size_t size)
{
	struct pollfd wanted = { .fd = helper->socket, .events = POLLIN };

	for (int ready; (ready = poll(&wanted, 1, TICK_MS)) <= 0;) {
		if (ready == 0 && !is_runnable(helper))
			helper->asleep_ns += TICK_MS * MILLISECOND;
		if (cpu_used(helper) - helper->cpu_before_ns + helper->asleep_ns >
		    helper->timeout_ns)
			return fail(ETIMEDOUT, "the symbol helper hung");
	}

	/* With no room for control messages, the kernel drops any fd that the child sends. */
	ssize_t received = recv(helper->socket, data, size, MSG_DONTWAIT);

	return received > 0 ? received : fail(EPIPE, "the symbol helper died");
}

#include "symbols/helper.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/process.h"
#include "symbols/protocol.h"
#include "symbols/sandbox.h"

#define TICK_MS 50

/* Returns an errno. /proc/self/exe is this very program, even after an upgrade has replaced it. */
static int spawn(struct helper *helper, int socket)
{
	const char *libraries = getenv("LD_LIBRARY_PATH");
	auto_free char *variable =
		libraries ? format_string("LD_LIBRARY_PATH=%s", libraries) : nullptr;
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t all;

	/* A report after Ctrl-C still needs the helper. Faults kill it all the same. */
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);

	int error = posix_spawn_file_actions_adddup2(&actions, socket, SANDBOX_SOCKET)
			    ?: posix_spawn(&helper->pid, "/proc/self/exe", &actions, &attributes,
					   (char *[]){ (char *)helper->name, nullptr },
					   (char *[]){ variable, nullptr });

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return error;
}

static int start(struct helper *helper)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return fail_errno("cannot make a socket for the symbol helper");

	auto_close int ours = ends[0];
	auto_close int theirs = ends[1];

	errno = spawn(helper, theirs);
	if (errno == ENOMEM)
		out_of_memory();
	if (errno)
		return fail_errno("cannot start the symbol helper");
	/* Another thread may reap it, and then its PID may be another process's. */
	helper->pidfd = pidfd_open(helper->pid, 0);
	helper->socket = take_fd(&ours);
	return 0;
}

void helper_stop(struct helper *helper)
{
	if (!helper->pid)
		return;
	close(helper->socket);
	if (!pidfd_send_signal(helper->pidfd, SIGKILL, nullptr, 0))
		TEMP_FAILURE_RETRY(waitid(P_PIDFD, helper->pidfd, &(siginfo_t){}, WEXITED));
	cleanup_fd(&helper->pidfd);
	helper->pid = 0;
}

static uint64_t cpu_used(const struct helper *helper)
{
	clockid_t clock;

	return clock_getcpuclockid(helper->pid, &clock) ? helper->cpu_before_ns : clock_ns(clock);
}

static bool is_runnable(const struct helper *helper)
{
	struct proc_stat stat;

	return proc_stat_of_pid(helper->pid, &stat) && stat.state == 'R';
}

int helper_request(struct helper *helper, const void *data, size_t size, int fd)
{
	/* A helper that has died since its last answer is replaced, and no answer is lost. */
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

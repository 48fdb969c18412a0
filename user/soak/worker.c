#include "soak/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/procfs.h"
#include "base/status.h"
#include "base/units.h"

#define STOP_GRACE_MS 2000

struct worker *worker_new(uint64_t timeout_ns)
{
	auto_free struct worker *worker = must(calloc(1, sizeof(*worker)));
	sigset_t endings;

	worker->pidfd = worker->proc_dir = worker->line_in = worker->line_out = -1;
	worker->timeout_ns = timeout_ns;
	sigemptyset(&endings);
	sigaddset(&endings, SIGINT);
	sigaddset(&endings, SIGTERM);
	sigaddset(&endings, SIGHUP);
	sigaddset(&endings, SIGQUIT);
	worker->signals = signalfd(-1, &endings, SFD_CLOEXEC);
	if (worker->signals < 0) {
		set_errno_failure("cannot watch for signals");
		return nullptr;
	}
	sigaddset(&endings, SIGPIPE);
	sigprocmask(SIG_BLOCK, &endings, &worker->mask);
	signal(SIGCHLD, SIG_DFL);
	return take(worker);
}

/* In a process group of its own. An fd of -1 stands for /dev/null. Returns its PID. */
static pid_t spawn(const struct worker *worker, char **argv, int in, int out)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	for (int target = 0; target < 2; target++) {
		int fd = target ? out : in;

		if (fd < 0)
			posix_spawn_file_actions_addopen(&actions, target, "/dev/null", O_RDWR, 0);
		else if (fd != target)
			posix_spawn_file_actions_adddup2(&actions, fd, target);
	}
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &worker->mask);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

	int error = posix_spawnp(&pid, argv[0], &actions, &attributes, argv, environ);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return error ? fail(error, "cannot run %s: %s", argv[0], strerror(error)) : pid;
}

int worker_adopt(struct worker *worker, pid_t pid)
{
	char text[16];

	worker->pid = pid;
	worker->pidfd = pidfd_open(pid, 0);
	if (worker->pidfd < 0 && (errno == EINVAL || errno == ENOENT))
		return fail(ESRCH, "%d is a thread, not a process", pid);
	if (worker->pidfd < 0)
		return fail_errno("cannot follow process %d", pid);
	worker->proc_dir = procfs_open(pid);
	if (worker->proc_dir < 0)
		return fail(-worker->proc_dir, "cannot find process %d in /proc", pid);
	snprintf(text, sizeof(text), "%d", pid);
	return setenv("BURSAR_WORKER", text, 1) ? fail_errno("cannot set BURSAR_WORKER") : 0;
}

int worker_start(struct worker *worker, char **argv, bool takes_lines)
{
	int in[2] = { -1, -1 }, out[2] = { -1, STDOUT_FILENO };

	if (takes_lines && (pipe2(in, O_CLOEXEC) || pipe2(out, O_CLOEXEC)))
		return fail_errno("cannot make a pipe");
	worker->line_out = in[1];
	worker->line_in = out[0];
	/* Inherited. With huge pages RSS moves in steps of 2 MiB, which hide a small leak. */
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);

	pid_t pid = spawn(worker, argv, in[0], out[1]);

	if (takes_lines) {
		close(in[0]);
		close(out[1]);
		fcntl(worker->line_out, F_SETFL, O_NONBLOCK);
	}
	if (pid < 0) {
		worker->status = pid == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
		return pid;
	}
	worker->ours = true;
	return worker_adopt(worker, pid);
}

/* Until it is reaped, a child keeps its group's id from being reused. */
static int end_group(pid_t leader)
{
	int status = 0;

	kill(-leader, SIGKILL);
	kill(leader, SIGKILL);
	waitpid(leader, &status, 0);
	return shell_status(status);
}

void worker_stop(struct worker *worker)
{
	if (!worker->ours)
		return;
	worker->ours = false;
	kill(-worker->pid, SIGTERM);
	if (worker->line_out >= 0)
		close(take_fd(&worker->line_out));
	poll(&(struct pollfd){ worker->pidfd, POLLIN, 0 }, 1, STOP_GRACE_MS);
	worker->status = end_group(worker->pid);
}

void worker_free(struct worker *worker)
{
	worker_stop(worker);
	cleanup_fd(&worker->pidfd);
	cleanup_fd(&worker->proc_dir);
	cleanup_fd(&worker->line_in);
	cleanup_fd(&worker->line_out);
	cleanup_fd(&worker->signals);
	free(worker);
}

static int await(struct worker *worker, int fd, short events, uint64_t until_ns)
{
	struct pollfd fds[] = { { fd, events, 0 },
				{ worker->pidfd, POLLIN, 0 },
				{ worker->signals, POLLIN, 0 } };
	uint64_t now = now_ns(), left = until_ns > now ? until_ns - now : 0;
	struct timespec wait = { (time_t)(left / SECOND), (long)(left % SECOND) };
	struct signalfd_siginfo info;

	if (TEMP_FAILURE_RETRY(ppoll(fds, ARRAY_SIZE(fds), &wait, nullptr)) < 0)
		return fail_errno("cannot wait for the worker");
	if (fds[2].revents && read(worker->signals, &info, sizeof(info)) > 0) {
		worker->interrupted = (int)info.ssi_signo;
		return fail(EINTR, "interrupted by signal %d", worker->interrupted);
	}
	if (fds[1].revents)
		return fail(ESRCH, "the worker has ended");
	if (fds[0].revents || fd < 0)
		return 0;
	return fail(ETIMEDOUT, "nothing came back in %s (--timeout)%s",
		    format_duration(worker->timeout_ns).text,
		    fd == worker->line_in ? "; does the worker flush its stdout?" : "");
}

int worker_pause(struct worker *worker, uint64_t ns)
{
	return await(worker, -1, 0, now_ns() + ns);
}

static int send_line(struct worker *worker, const char *line, uint64_t until_ns)
{
	auto_free char *text = format_string("%s\n", line);
	int error = 0;

	for (const char *rest = text; *rest && !error;) {
		ssize_t sent = write(worker->line_out, rest, strlen(rest));

		if (sent >= 0)
			rest += sent;
		else if (errno == EAGAIN)
			error = await(worker, worker->line_out, POLLOUT, until_ns);
		else
			error = fail(ESRCH, "the worker has ended, or closed its stdin");
	}
	return error;
}

int worker_ask(struct worker *worker, const char *line, char **answer)
{
	uint64_t until_ns = now_ns() + worker->timeout_ns;
	int error = send_line(worker, line, until_ns);
	char *end = nullptr;

	for (worker->held = 0; !error && !end;) {
		char *at = worker->answer + worker->held;

		error = await(worker, worker->line_in, POLLIN, until_ns);
		if (error)
			break;
		if (worker->held == sizeof(worker->answer))
			return fail(EPROTO, "the worker's answer is longer than %zu bytes",
				    sizeof(worker->answer));

		ssize_t got = read(worker->line_in, at, sizeof(worker->answer) - worker->held);

		if (got <= 0)
			return fail(ESRCH, "the worker has ended, or closed its stdout");
		worker->held += got;
		end = memchr(at, '\n', got);
	}
	if (error)
		return error;
	if (end + 1 != worker->answer + worker->held)
		return fail(EPROTO, "the worker answered with more than one line; its other "
				    "output belongs on stderr");
	*end = '\0';
	*answer = worker->answer;
	return 0;
}

int worker_run(struct worker *worker, const char *command, char **output)
{
	auto_close int printed = output ? memfd_create("output", MFD_CLOEXEC) : -1;
	pid_t pid =
		spawn(worker, (char *[]){ "/bin/sh", "-c", (char *)command, nullptr }, -1, printed);

	if (pid < 0)
		return pid;

	auto_close int pidfd = pidfd_open(pid, 0);
	int error = pidfd < 0 ? fail_errno("cannot follow a command")
			      : await(worker, pidfd, POLLIN, now_ns() + worker->timeout_ns);
	int status = end_group(pid);

	if (!error && status)
		error = fail(ECHILD, "'%.200s' ended with status %d", command, status);
	if (!error && output) {
		ssize_t got = pread(printed, worker->answer, sizeof(worker->answer) - 1, 0);

		worker->answer[got < 0 ? 0 : got] = '\0';
		*output = worker->answer;
	}
	return error;
}

/*
 * Asks the agent in BURSAR_AGENT for jobs, and prints its answers.
 *
 *	claimer pid PID    a job, with a wall budget that is over at once, for that process
 *	claimer say LINE   that request, with the pidfd of a child of its own
 *	claimer many N     a job for each of N children, all at once
 *	claimer spans N    a span for each of N children, and keeps them open
 */
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "workload.h"

static void claim(pid_t pid, const char *request)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	int fd = (int)TRY(socket(AF_UNIX, SOCK_STREAM, 0));
	int pidfd = (int)TRY(syscall(SYS_pidfd_open, pid, 0));
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(pidfd))];
	struct iovec parts[] = { { (void *)request, strlen(request) }, { "\n", 1 } };
	struct msghdr message = { NULL, 0, parts, COUNT(parts), control, sizeof(control), 0 };
	char answer[1000];

	*CMSG_FIRSTHDR(&message) =
		(struct cmsghdr){ CMSG_LEN(sizeof(pidfd)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(control + CMSG_LEN(0), &pidfd, sizeof(pidfd));
	snprintf(name.sun_path, sizeof(name.sun_path), "%s", getenv("BURSAR_AGENT") ?: "");
	TRY(connect(fd, (struct sockaddr *)&name, sizeof(name)));
	TRY(sendmsg(fd, &message, 0));
	TRY(write(STDOUT_FILENO, answer, TRY(read(fd, answer, sizeof(answer)))));
	close(pidfd);
}

/* It lives as long as we do. */
static pid_t idle_child(const int lifeline[2])
{
	pid_t child = (pid_t)TRY(fork());
	char nothing;

	if (child)
		return child;
	close(lifeline[1]);
	_exit((int)read(lifeline[0], &nothing, 1));
}

static void hold_spans(long count, const int lifeline[2])
{
	for (char request[100]; count; count--) {
		pid_t child = idle_child(lifeline);

		snprintf(request, sizeof(request), "begin name=held leaks=none child=%d", child);
		claim(child, request);
	}
	pause();
}

int main(int argc, char **argv)
{
	int lifeline[2];

	alarm(LIFETIME_MS / 1000);
	TRY(pipe(lifeline));
	if (argc != 3)
		errx(WORKLOAD_BROKEN, "usage: claimer pid PID | say LINE | many N | spans N");
	if (!strcmp(argv[1], "pid"))
		claim((pid_t)number(argv[2]), "run wall=1ms");
	else if (!strcmp(argv[1], "say"))
		claim(idle_child(lifeline), argv[2]);
	else if (!strcmp(argv[1], "spans"))
		hold_spans(number(argv[2]), lifeline);
	else
		for (long count = number(argv[2]); count; count--)
			claim(idle_child(lifeline), "run");
	return 0;
}

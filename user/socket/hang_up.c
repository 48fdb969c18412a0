/*
 * Closing a connection closes the fds that are still queued in it, and a client can make that take
 * as long as it likes: with a TCP socket that has SO_LINGER and unsent data, for one.
 */
#include <signal.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/worker.h"
#include "socket/internal.h"

#define PENDING_CLOSES_MAX 256
#define LINGER_MAX (100 * MICROSECOND)

int check_pending_closes(uid_t user)
{
	if (work_backlog(WORK_CLOSE, user) < PENDING_CLOSES_MAX)
		return 0;
	return fail(EMFILE, "%d fds that this user sent are still being closed",
		    PENDING_CLOSES_MAX);
}

static void ignore(int signal)
{
	(void)signal;
}

/* A signal ends the kernel's wait for a lingering socket. Nothing else here handles SIGPIPE. */
void close_interrupted(int fd)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGPIPE };
	struct itimerspec often = { { 0, LINGER_MAX }, { 0, LINGER_MAX } };
	struct sigaction action;
	sigset_t wanted, mask;
	timer_t timer;
	bool timed = !timer_create(CLOCK_MONOTONIC, &event, &timer);

	sigemptyset(&wanted);
	sigaddset(&wanted, SIGPIPE);
	sigaction(SIGPIPE, &(struct sigaction){ .sa_handler = ignore }, &action);
	pthread_sigmask(SIG_UNBLOCK, &wanted, &mask);
	if (timed)
		timer_settime(timer, 0, &often, nullptr);
	close(fd);
	if (timed)
		timer_delete(timer);
	pthread_sigmask(SIG_SETMASK, &mask, nullptr);
	sigaction(SIGPIPE, &action, nullptr);
}

void hang_up(int fd, uid_t user)
{
	int unread = 1;

	/* The peer sees the end at once, and can queue no more. An fd cannot come without a byte.
	 */
	shutdown(fd, SHUT_RDWR);
	ioctl(fd, FIONREAD, &unread);
	if (!unread)
		close(fd);
	else if (work_backlog(WORK_CLOSE, user) < PENDING_CLOSES_MAX)
		close_later(WORK_CLOSE, user, fd);
	else /* Its worker is stuck, and more fds waiting there would leave none for other users. */
		close_interrupted(fd);
}

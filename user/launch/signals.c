#include "launch/signals.h"

#include "base/error.h"
#include "base/memory.h"

void signals_block(struct signals *signals, const int *list)
{
	struct sigaction action;

	sigemptyset(&signals->set);
	for (; *list; list++)
		if (!sigaction(*list, nullptr, &action) && action.sa_handler != SIG_IGN)
			sigaddset(&signals->set, *list);
	sigprocmask(SIG_BLOCK, &signals->set, nullptr);
	signal(SIGPIPE, SIG_IGN);
}

static void on_signal(evutil_socket_t fd, short what, void *context)
{
	struct signals *signals = context;
	struct signalfd_siginfo info;

	(void)what;
	if (read(fd, &info, sizeof(info)) == sizeof(info))
		signals->handle(signals->context, &info);
}

int signals_watch(struct signals *signals, struct event_base *base, signal_fn *handle,
		  void *context)
{
	int fd = signalfd(-1, &signals->set, SFD_CLOEXEC | SFD_NONBLOCK);

	if (fd < 0)
		return fail_errno("cannot watch for signals");
	signals->handle = handle;
	signals->context = context;
	signals->event = must(event_new(base, fd, EV_READ | EV_PERSIST, on_signal, signals));
	return event_add(signals->event, nullptr);
}

void signals_free(struct signals *signals)
{
	if (!signals->event)
		return;

	int fd = event_get_fd(signals->event);

	event_free(take(signals->event));
	close(fd);
}

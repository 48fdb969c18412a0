/* The signals that interrupt bursar, taken in the event loop. */
#pragma once

#include <event2/event.h>
#include <signal.h>
#include <sys/signalfd.h>

typedef void signal_fn(void *context, const struct signalfd_siginfo *info);

struct signals {
	sigset_t set;
	struct event *event;
	signal_fn *handle;
	void *context;
};

/*
 * Blocks the signals of a list that ends in 0, so that none is lost before there is a loop. One
 * that is ignored, as under nohup, stays so. From here on SIGPIPE is ignored.
 */
void signals_block(struct signals *signals, const int *list);
int signals_watch(struct signals *signals, struct event_base *base, signal_fn *handle,
		  void *context);
/* They stay blocked, so that a report can still be written. */
void signals_free(struct signals *signals);

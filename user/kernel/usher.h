/*
 * Soon after any detach on the machine, the first attach to a tracepoint waits for an RCU grace
 * period, which takes as long as all our loading. An usher sits that wait out meanwhile, in a
 * thread, by attaching an empty program to a tracepoint that hardly ever fires.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>

struct usher {
	pthread_t thread;
	bool started;
	int link;
};

/* If it fails, the hooks only have to wait themselves. */
void usher_start(struct usher *usher);
/* Returns its link, or -1. Closing that is a detach too, so keep it while hooks may be attached. */
int usher_finish(struct usher *usher);

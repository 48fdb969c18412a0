/*
 * Attaching and detaching without standing still. A tracepoint with one probe calls it directly,
 * and to change that safely the kernel sometimes waits for an RCU grace period, of some 50 ms.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

struct link {
	int fd;
	const char *tracepoint; /* NULL for a function */
};

/*
 * Soon after any detach on the machine, the first attach waits. An usher sits that out while we
 * load, in a thread, by attaching an empty program to a tracepoint that hardly ever fires.
 */
struct usher {
	pthread_t thread;
	bool started;
	struct link link;
};

/* If it fails, the hooks only have to wait themselves. */
void usher_start(struct usher *usher);
/* Its fd may be -1. Closing it is a detach too, so keep it while hooks may yet be attached. */
struct link usher_finish(struct usher *usher);

/* `crowded` carries from one call to the next whether a detach had to wait. */
void links_close(const struct link *links, size_t count, bool *crowded);

/* A sandboxed child that may crash, hang or lie. It dies with the thread that started it. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct helper {
	const char *name;    /* the argv[0] with which this program is run again */
	uint64_t timeout_ns; /* for one request; waiting for a CPU does not use it up */
	pid_t pid;	     /* 0 while there is no child */
	int pidfd, socket;
	uint64_t cpu_before_ns, asleep_ns;
};

/* Sends a request, with `fd` unless that is negative, to a child that it starts if need be. */
int helper_request(struct helper *helper, const void *data, size_t size, int fd);

/* The size of the child's next message, or a negative errno if it died or timed out. */
ssize_t helper_receive(struct helper *helper, void *data, size_t size);

void helper_stop(struct helper *helper);

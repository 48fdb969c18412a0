/* A sandboxed child that may crash, hang or lie. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct helper {
	void (*serve)(int socket); /* runs in the child */
	uint64_t timeout_ns;	   /* for one request; waiting for a CPU does not use it up */
	pid_t pid;		   /* 0 while there is no child */
	int socket;
	uint64_t cpu_before_ns, asleep_ns;
};

/* Sends a request, with `fd` unless that is negative, to a child that it starts if need be. */
int helper_request(struct helper *helper, const void *data, size_t size, int fd);

/* The size of the child's next message, or a negative errno if it died or ran out of patience. */
ssize_t helper_receive(struct helper *helper, void *data, size_t size);

void helper_stop(struct helper *helper);

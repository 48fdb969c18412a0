/* Who has the other end of a pipe, a socket or a lock. Searches through /proc end at `give_up`. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "bpf/event_types.h"

enum hold {
	HOLDS_READABLE,
	HOLDS_WRITABLE,
	HOLDS_LOCKED,
};

/* Whether it holds the file in that way. `link` is as in /proc/PID/fd. */
bool holds_file(pid_t pid, const char *link, enum hold hold);
/* Some process other than `except` that does, or 0. */
pid_t holder_of(const char *link, enum hold hold, pid_t except, uint64_t give_up);
bool fd_is_locked(pid_t pid, int fd);

struct held_socket {
	struct socket_facts facts; /* zeros if it is no socket, or we may not look */
	uint64_t inode;
	bool listens;
	char name[108]; /* of a unix socket, or of its peer */
	size_t name_length;
};

struct held_socket socket_of(pid_t pid, int fd);
/* The link of the other end of a unix socket in our network namespace, or nullptr. */
char *unix_far_end(uint64_t inode);
/* For a unix socket whoever made the other end, and for a local TCP one its holder; or 0. */
pid_t socket_peer(pid_t holder, const struct socket_facts *socket, uint64_t give_up);

/* Who has the other end of a pipe or a socket. Searches through /proc end at `give_up`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "bpf/event_types.h"

/* `link` is as in /proc/PID/fd. */
bool can_write_to(pid_t pid, const char *link);
/* Some process that can, or 0. */
pid_t writer_of(const char *link, uint64_t give_up);

/* For a unix socket, or a local TCP one; or 0. */
pid_t socket_peer(pid_t holder, const struct socket_facts *socket, uint64_t give_up);

#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "bpf/event_types.h"

/*
 * The process at the other end of a unix socket, or of a local TCP one; or 0. The latter takes a
 * search through /proc, which ends at the time `give_up`.
 */
pid_t socket_peer(pid_t holder, const struct socket_facts *socket, uint64_t give_up);

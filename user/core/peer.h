#pragma once

#include <sys/types.h>

#include "bpf/event_types.h"

/* The process at the other end of a unix socket, or of a TCP one over loopback; or 0. */
pid_t socket_peer(pid_t holder, const struct socket_facts *socket);

#pragma once

#include <sys/types.h>

#define SANDBOX_SOCKET 3

/*
 * Leaves a freshly forked child able to compute, to read the fds that it is sent and to talk on
 * `socket`, which moves to SANDBOX_SOCKET. On failure the child must exit.
 */
int sandbox_enter(int socket, pid_t parent);

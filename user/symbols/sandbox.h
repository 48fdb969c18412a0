#pragma once

#define SANDBOX_SOCKET 3

/*
 * Leaves a freshly started helper able to compute, to read the fds that it is sent and to talk on
 * SANDBOX_SOCKET. On failure it must exit.
 */
int sandbox_enter(const char *process_name);

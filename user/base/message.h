/* Bytes on a unix socket, with an fd beside them. */
#pragma once

#include <sys/types.h>

/* `fd` goes along unless it is negative. Never blocks, since the two sides take turns. */
int message_send(int socket, const void *data, size_t size, int fd);

/*
 * As recv(). *fd is the fd that came with the bytes, or -1; the caller closes it even after a
 * failure. If there was no room for all the fds, it fails with ETOOMANYREFS.
 */
ssize_t message_receive(int socket, void *data, size_t size, int *fd, int flags);

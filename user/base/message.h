/* Bytes on a unix socket, with an fd beside them. */
#pragma once

#include <sys/types.h>

/* `fd` goes along unless it is negative. Never blocks, since the two sides take turns. */
int message_send(int socket, const void *data, size_t size, int fd);

/* The size of the message, 0 or less at the end. *fd is the fd that came with it, or -1. */
ssize_t message_receive(int socket, void *data, size_t size, int *fd);

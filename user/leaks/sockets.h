/* Where sockets lead, from the tables in /proc/PID/net. */
#pragma once

#include <jansson.h>

/* In a list from descriptors_read(), replaces the path of each socket with its endpoints. */
void sockets_describe(int dir, json_t *fds);

struct socket_facts;

/*
 * The inode of the other end of a TCP connection within that process's network namespace, or 0.
 * An end that has not been accepted has none yet, and its listener stands for it.
 */
unsigned long long sockets_far_end(int dir, const struct socket_facts *near);

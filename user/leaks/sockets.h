/* Where sockets lead, from the tables in /proc/PID/net. */
#pragma once

#include <stdint.h>

struct socket_tables;

/*
 * The endpoints of a socket of the thread whose folder is `dir`. The caller frees the text. Each
 * table is read once, into `*tables`, which starts as nullptr.
 */
char *socket_describe(struct socket_tables **tables, int dir, int fd, uint64_t inode);
void socket_tables_free(struct socket_tables *tables);

struct socket_facts;

/*
 * The inode of the other end of a TCP connection within that process's network namespace, or 0.
 * An end that has not been accepted has none yet, and its listener stands for it.
 */
unsigned long long sockets_far_end(int dir, const struct socket_facts *near);

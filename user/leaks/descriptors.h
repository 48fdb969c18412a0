/* The open fds of a process, from /proc, with as much of an identity as /proc gives them. */
#pragma once

#include <jansson.h>

/*
 * Appends {fd, kind, path, cloexec, id} for each, and `target` for a pidfd of a process that still
 * exists. A socket's path is "socket:[INODE]". `dir` is the folder of a thread in /proc.
 */
int descriptors_read(int dir, json_t *list);

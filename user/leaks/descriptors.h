/* The open fds of a process, from /proc, with as much of an identity as /proc gives them. */
#pragma once

#include "leaks/entry.h"
#include "leaks/tallies.h"

/* A socket's path is "socket:[INODE]". `dir` is the folder of a thread in /proc. */
int descriptors_read(int dir, struct proc_entries *entries, struct tallies *tallies);

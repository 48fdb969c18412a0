/* Reading about one process in /proc, without being fooled by PID reuse or PID namespaces. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/*
 * The /proc directory of the process that has `pid` in our PID namespace, even where /proc was
 * mounted for an outer one. The fd stays bound to that process. Returns it, or a negative errno.
 */
int procfs_open(pid_t pid);

/* The whole of a file below `dir`, with a NUL after it, or NULL and errno. `length` may be NULL. */
char *procfs_read(int dir, const char *name, size_t *length);

/* The number after `key` where that starts a line of `text`, or -1. */
int64_t procfs_field(const char *text, const char *key);

/* How a report names an fd, whether the facts came from the kernel's records or from /proc. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "bpf/event_types.h"

/* From the inode's mode and the path as /proc/PID/fd shows it. The caller frees it. */
char *fd_kind(mode_t mode, const char *path);

/*
 * "tcp 127.0.0.1:80 (listening)", "unix /run/a.sock". `name` is a unix socket's address, in which
 * NULs read '@'. The caller frees it.
 */
char *socket_wording(const struct socket_facts *facts, const char *name, size_t length);

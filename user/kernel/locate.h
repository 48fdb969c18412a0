/* A file that a member has mapped, which may be in another mount namespace, or be deleted soon. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>
#include <sys/types.h>

#include "bpf/event_types.h"

#define NOT_LOOKED_FOR (-2)

struct mapped_file {
	uint64_t id, inode, size;
	dev_t device;
	pid_t pid;    /* of a process that had it mapped */
	uid_t user;   /* of that process */
	char *path;   /* what that process calls it */
	char *within; /* its path in its own file system */
	unsigned references;
	atomic_int fd; /* NOT_LOOKED_FOR at first; -1 if it was not found */
};

/* Takes over the strings, and has a worker open the file. These two are for the loop's thread. */
struct mapped_file *mapped_file_new(const struct file_event *event, uid_t user, char *path,
				    char *within);
void mapped_file_put(struct mapped_file *file);

/* An fd that the file keeps, or -1. It can block on the file system, so it is for workers. */
int mapped_file_fd(struct mapped_file *file);

/* The fds on which a thread sleeps, looking through poll, select and epoll. */
#pragma once

#include "core/peer.h"

#define SYSCALL_ARGUMENTS 4
#define AWAITED_MAX 256

struct awaited_fds {
	struct awaited_fd {
		int fd;
		enum hold by; /* how whoever it waits for holds the file */
	} items[AWAITED_MAX];
	size_t count;
};

/* It reads the process's memory, which can block. */
struct awaited_fds awaited_fds(pid_t pid, int64_t syscall, const uint64_t args[SYSCALL_ARGUMENTS]);

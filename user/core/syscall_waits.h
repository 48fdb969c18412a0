/* What a thread that sleeps in a system call is waiting for. */
#pragma once

#include <stdint.h>

enum awaited {
	AWAITS_NO_FD,
	AWAITS_CHILD,
	AWAITS_SIGNAL,
	/* On the fd in its first argument. */
	AWAITS_DATA,
	AWAITS_ROOM,
	AWAITS_LOCK,
	AWAITS_OWN_FD,
	/* On several. */
	AWAITS_POLL,
	AWAITS_SELECT,
	AWAITS_EPOLL,
	AWAITS_RING,
};

struct syscall_wait {
	short syscall;
	enum awaited awaited;
	const char *words;
};

/* nullptr for a call that is not known to sleep. */
const struct syscall_wait *syscall_wait_of(int64_t syscall);

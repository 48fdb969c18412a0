/* What a thread that sleeps in a system call is waiting for. */
#pragma once

#include <stdint.h>

enum awaited {
	AWAITS_NO_FD,
	AWAITS_FIRST_ARGUMENT,
	AWAITS_MANY_FDS,
};

struct syscall_wait {
	short syscall;
	enum awaited awaited;
	const char *words;
};

/* NULL for a call that is not known to sleep. */
const struct syscall_wait *syscall_wait_of(int64_t syscall);

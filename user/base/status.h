#pragma once

#include <sys/wait.h>

/* A status of wait(2) as a shell gives it: 128+N for signal N. */
static inline int shell_status(int status)
{
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

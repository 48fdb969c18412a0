/* What a language runtime says its threads are doing, in the program's own terms. */
#pragma once

#include <sys/types.h>

#include "symbols/stack.h"

/* In the order in which they are shown. */
enum thread_role {
	ROLE_TEST,    /* it runs a test */
	ROLE_PROGRAM, /* it runs the program's other code */
	ROLE_IDLE,    /* the runtime's or a framework's own, with nothing to do */
	ROLE_COUNT,
};

/* A thread, or several goroutines that wait at one place. */
struct runtime_thread {
	uint32_t tid; /* 0 if it has none */
	uint32_t count;
	enum thread_role role;
	char *name, *doing; /* either may be nullptr */
	struct stack *stack;
};

struct runtime_dump {
	pid_t pid;
	char *runtime; /* "Go 1.22.1" */
	VEC(struct runtime_thread) threads;
	VEC(char *)
	notes; /* sentences: a deadlock, what keeps an event loop alive, what was unreadable */
};

void runtime_dump_free(struct runtime_dump *dump);

/* Fds, threads, processes and mappings that the kernel has listed, on their way into a report. */
#pragma once

#include "core/core.h"

#define HOLDINGS_MAX 1000000

struct held {
	enum leak_kind kind;
	uint32_t pid;
	uint32_t number;  /* the fd or the tid */
	uint32_t made_in; /* the serial of its maker's account; 0 if that is unknown */
	uint64_t age_ns, bytes;
	struct stack *stack;
	uint32_t mode; /* of an fd's inode */
	bool zombie, cloexec;
	struct socket_facts socket;
	char *path, *exe, *parent_exe;
	char comm[COMM_SIZE];
	bool hidden; /* it is another user's */
};

/* Start with { .core = core, .viewer = job's owner }. */
struct holdings {
	struct core *core;
	uid_t viewer;
	VEC(struct held) list;
	size_t unwound; /* how many of the list holdings_unwind() has been through */
	size_t dropped; /* past HOLDINGS_MAX */
};

/* An account_listener_fn, for EVENT_FD, EVENT_MAPPING, EVENT_THREAD and EVENT_ZOMBIE. */
void holdings_add_event(void *holdings, const struct event_head *event);
void holdings_add_thread(struct holdings *holdings, const struct thread *thread);
void holdings_add_proc(struct holdings *holdings, const struct proc *proc, bool zombie);

/* Unwinds the stacks that are new, while their files are still known. */
void holdings_unwind(struct holdings *holdings);
/* A report's `leaks`, not yet excused: a list for each of these kinds, and null for the rest. */
json_t *holdings_leaks(struct holdings *holdings, unsigned kinds);
/* Empties it; it can be used again. */
void holdings_free(struct holdings *holdings);

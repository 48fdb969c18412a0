/* What `run`, `attach`, `top` and `serve` share: one event loop and one load. */
#pragma once

#include <event2/event.h>

#include "core/naming.h"
#include "kernel/catalog.h"
#include "kernel/invocations.h"
#include "kernel/members.h"
#include "report/report.h"

struct job;

struct core {
	struct event_base *base;
	struct engine *engine;
	struct naming naming;
	int cpus;
	struct event *ring_readable;
	struct job **jobs; /* by the slot of their account */
};

/* The loop drains the kernel's urgent events by itself. */
int core_open(struct core **core, const struct engine_setup *setup);
/* Raises our priority if we may: bursar is starved when its jobs are, and has little to do. */
void core_make_urgent(void);
/* After its jobs have been freed. */
void core_close(struct core *core);

/* The present name of a thread, or for 0 of its process. `comm` stays if /proc does not tell. */
void read_comm(char comm[COMM_SIZE], pid_t pid, pid_t tid);
/* A live process's present name; the books have the one from its last exec, or its exit. */
struct task_name proc_name(const struct proc *proc);
/* The same with its script. */
struct task_name member_name(struct engine *engine, const struct proc *proc);
/* A path that is too long loses its beginning. */
void copy_script(char to[SCRIPT_SIZE], struct engine *engine, uint32_t invocation);

#define NO_VIEWER ((uid_t) - 2)

/* Whether a report for `viewer`, which may be ANY_OWNER, can name a process of that user. */
static inline bool may_see(uid_t viewer, uid_t uid)
{
	return viewer == ANY_OWNER || viewer == uid;
}

/* Sets a timer for a time of now_ns(). */
void timer_set_at(struct event *timer, uint64_t at);

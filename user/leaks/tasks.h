/* The threads and descendants of a process, from /proc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/memory.h"

struct task {
	pid_t id, parent; /* as the mounted /proc numbers them */
	char state, comm[64];
	bool exiting;
	long threads;
	uint64_t start_ticks; /* since boot */
};

struct tasks {
	VEC(struct task) list;
};

/* `folder` is a task's, relative to `dir`. False if it has gone. */
bool task_read(int dir, const char *folder, struct task *task);
/* A first thread that has exited before the others reads 'Z' too, but its process lives. */
bool task_is_zombie(const struct task *process);
uint64_t task_age_ns(const struct task *task);
/* Its id as bursar's PID namespace numbers it, which /proc need not. 0 if it has gone. */
pid_t task_own_id(pid_t id);

/* The threads of a process that are not exiting. */
struct tasks tasks_threads(pid_t process);
/* Parents before their children. */
struct tasks tasks_descendants(pid_t process);
/* bursar, its parent and so on up to a child of `process`. Empty unless bursar descends from it. */
struct tasks tasks_down_to_self(pid_t process);
bool tasks_have(const struct tasks *tasks, pid_t id);

static inline void tasks_free(struct tasks *tasks)
{
	vec_free(&tasks->list);
}

#define auto_tasks __attribute__((cleanup(tasks_free)))

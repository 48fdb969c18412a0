/* Threads, processes and their descendants, as the mounted /proc shows and numbers them. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/memory.h"

/* One thread's or process's `stat` file. */
struct proc_stat {
	pid_t id, parent, group, session;
	char state, comm[64];
	bool exiting;
	int stop_signal; /* what stopped it, until its parent has waited for that; or 0 */
	long threads;
	uint64_t children_cpu_ns; /* of those that it has waited for */
	uint64_t start_ticks;	  /* since boot. With the id, it identifies the task */
};

struct proc_list {
	VEC(struct proc_stat) list;
};

/* `folder` is a task's, relative to `dir`. These return false if the task has gone. */
bool proc_stat_at(int dir, const char *folder, struct proc_stat *stat);
bool proc_stat_of(pid_t id, struct proc_stat *stat);
/* By the PID that our own namespace gives it. */
bool proc_stat_of_pid(pid_t pid, struct proc_stat *stat);

/* A thread's time on a CPU, and its wait for one as of the last time that it got one. */
struct proc_times {
	uint64_t cpu_ns, wait_ns;
};

struct proc_times proc_times_at(int dir, const char *folder);

/* Its folder, which pidfd_send_signal() accepts; or -1 if it has gone, even if its id is reused. */
int proc_stat_open(const struct proc_stat *stat);
/* A first thread that has exited before the others reads 'Z' too, but its process lives. */
bool proc_stat_is_zombie(const struct proc_stat *process);
uint64_t proc_stat_age_ns(const struct proc_stat *stat);
/* The id that our own PID namespace gives a task. 0 if it has gone. */
pid_t proc_own_id(pid_t id);

/* The threads of a process that are not exiting. */
struct proc_list proc_threads(pid_t process);
/* Parents before their children. Those in `except`, if any, are left out with their descendants. */
struct proc_list proc_descendants(pid_t process, const struct proc_list *except);
/* This process, its parent, and so on as far as /proc shows them. */
struct proc_list proc_lineage(void);
const struct proc_stat *proc_list_find(const struct proc_list *list, pid_t id);

static inline void proc_list_free(struct proc_list *list)
{
	vec_free(&list->list);
}

#define auto_proc_list __attribute__((cleanup(proc_list_free)))

/* What one process holds at one moment, from /proc alone. */
#pragma once

#include "base/process.h"
#include "judge/tallies.h"
#include "leaks/entry.h"

struct process {
	pid_t pid; /* in bursar's namespace */
	int dir;
	struct proc_stat task;
	struct proc_list
		own; /* bursar and its ancestors below the process, if it descends from that */
};

/* Fails with -ESRCH for one that has ended, even if it is not yet reaped. */
int process_open(struct process *process, pid_t pid);

static inline void process_close(struct process *process)
{
	cleanup_fd(&process->dir);
	proc_list_free(&process->own);
}

#define auto_process __attribute__((cleanup(process_close)))

struct snapshot {
	struct proc_entries entries;
	struct tallies tallies;
	char *exe;
	int dir;		  /* of one of its live threads; the first may have exited */
	struct proc_list threads; /* its own and its descendants' */
	bool is_go;
};

/* Start with it zeroed. It fails if the process ends, which would empty the lists. */
int snapshot_take(struct snapshot *snapshot, const struct process *process);
void snapshot_free(struct snapshot *snapshot);

#define auto_snapshot __attribute__((cleanup(snapshot_free)))

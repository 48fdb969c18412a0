/* Every process on the machine, in one account that has no budget and so never signals. */
#pragma once

#include "base/memory.h"
#include "kernel/members.h"
#include "top/usage.h"

enum presence {
	PRESENT,
	ENDED,	 /* in the latest interval */
	MISSING, /* it has left the books, and its last record may be yet to come */
};

struct process {
	uint32_t serial, pid, ppid, account;
	char comm[COMM_SIZE + 1];
	uint64_t cgroup_id;
	char *cgroup; /* nullptr if unknown */
	enum presence presence;
	bool brief;		  /* it began and ended between two samples */
	uint64_t cpu_ns, wait_ns; /* since it joined */
	struct counters counters; /* likewise */
	struct usage usage;
	struct growth own_growth, tree_growth; /* kept here for rows.c */
};

struct processes {
	VEC(struct process) list; /* oldest first */
};

struct machine {
	struct engine *engine;
	uint32_t account;
	struct processes processes;
	uint64_t now, interval_ns;
	unsigned counted; /* see engine_counted() */
	uint64_t lost;	  /* how often a task, an fd or a record found no room */

	VEC(struct proc) finished;
	uint64_t dropped;
};

/* `machine` must not move until it is closed. */
int machine_open(struct machine *machine, struct engine *engine);
void machine_close(struct machine *machine);
/* Ends an interval. */
int machine_sample(struct machine *machine);

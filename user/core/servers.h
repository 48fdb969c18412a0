/* Processes outside a job that work for it: local servers that it waits on, and released daemons.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/clock.h"
#include "base/memory.h"

#define SEARCH_TIMEOUT (5 * SECOND)

struct pids {
	VEC(pid_t) list;
};

void pids_add(struct pids *pids, pid_t pid);

/* Self-contained, since it reads much of /proc and so runs off the loop. */
struct server_search {
	struct pids members, released;
	struct pids found; /* with their descendants */
	uint64_t cost_ns;
};

void server_search_run(struct server_search *search);
void server_search_free(struct server_search *search);

struct server_times {
	uint64_t cpu_ns, wait_ns;
};

struct local_server {
	pid_t pid;
	unsigned misses; /* searches in a row that have not found it */
	struct server_times seen;
	uint64_t unseen_ns; /* for how long it may have served the job before it was found */
};

struct servers {
	VEC(struct local_server) list;
	uint64_t wait_ns; /* not yet set against the job's sleep */
};

void servers_update(struct servers *servers, const struct pids *found, uint64_t unseen_ns);
/* Their CPU time since the last call, and how much of `asleep_ns` their waits account for. */
struct server_times servers_sample(struct servers *servers, uint64_t passed_ns, uint64_t asleep_ns);

/* Who waits for whom in a hang, down to whoever waits for nobody. */
#pragma once

#include "core/awaited.h"
#include "report/report.h"

struct sleeper {
	struct evidence_event seen;
	pid_t parent;
	bool idle; /* a runtime's own, whose pipes and sockets hold nobody up */
	struct task_name process;
	bool has_peer; /* found by the search: an outsider at the other end of its socket */
	struct task_name peer;
};

/* Self-contained, since it reads much of /proc and so runs off the loop. */
struct chain_search {
	VEC(struct sleeper) threads;
	pid_t root; /* where to begin; 0 for the first */
	uid_t outside_viewer;
	uint64_t give_up;
	struct wait_links links; /* the result */
};

void chain_search_run(struct chain_search *search);

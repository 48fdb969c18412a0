/* What each thread was doing when a limit on time fired. */
#pragma once

#include "core/core.h"

struct hung_thread {
	struct evidence_event seen;
	struct stack *stack;
	char *waits_on;
	json_t *peer;
};

struct hang {
	const char *kind; /* NULL while there is none */
	VEC(struct hung_thread) threads;
	size_t omitted;
};

/* Takes all that a kill would destroy. The slow part, unwinding, waits for the report. */
void hang_gather(struct hang *hang, struct core *core, uint32_t account, uid_t viewer,
		 uid_t peer_viewer);
json_t *hang_report(const struct hang *hang, struct core *core);
void hang_free(struct hang *hang);

/*
 * What the processes of a long-lived account hold that they did not hold once they were warm. Each
 * process has a baseline of its own, so a worker that starts later gets its warm-up too.
 */
#pragma once

#include "agent/tally_watch.h"
#include "core/job.h"
#include "judge/leaks.h"

struct growth_check {
	uint64_t began_ns, warm_up_ns;
	uint64_t warm_ns;	  /* when the first baselines were taken */
	void *baselines;	  /* a tree, by process */
	struct growth_pass *pass; /* a scan that is under way, or nullptr */
	struct tally_watch tallies;
};

/*
 * Takes the baselines that are due. Returns what is newer than its baseline and older than the
 * job's --settle, as a set that has yet to be finished; or nullptr, to be called again after the
 * loop has had a turn.
 */
struct leaks *growth_scan(struct growth_check *growth, struct core *core, struct job *job);
void growth_free(struct growth_check *growth);

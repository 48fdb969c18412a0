/* The sleep that --blocked and --stall count. */
#pragma once

#include "core/progress.h"
#include "core/servers.h"
#include "report/report.h"

struct idle {
	struct books seen;
	uint64_t counted_ns, excused_ns;
	struct {
		uint64_t asleep_ns, own_wait_ns, at;
	} last_request;	     /* see job_discount_own_delay() */
	uint64_t evident_ns; /* for how long progress has been evident */
	int holds;	     /* see job_hold_clocks() */
	bool measured, partly_stopped, watches_transfers;

	struct progress progress;
	struct polling polling;

	struct servers servers;
	struct pids released;
	struct idle_search *search;		  /* under way */
	uint64_t searched_asleep_ns, search_from; /* the last one's sleep; the next one's time */
};

static inline uint64_t idle_blocked_ns(const struct idle *idle)
{
	return idle->counted_ns > idle->excused_ns ? idle->counted_ns - idle->excused_ns : 0;
}

struct job;

void idle_begin(struct job *job);
/* Brings the counts up to date, and returns when it next wants to. */
uint64_t idle_step(struct job *job, const struct books *books);
void idle_note_exec(struct idle *idle, const char comm[COMM_SIZE]);
void idle_note_release(struct idle *idle, pid_t pid);
void idle_free(struct idle *idle);

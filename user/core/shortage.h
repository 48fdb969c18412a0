/* Gathers the evidence while a job is short of memory or waits for a disk, and reports on it. */
#pragma once

#include "judge/shortage.h"
#include "report/report.h"

#define OOM_KILLS_MAX 16

struct job;

struct shortage_watch {
	uint64_t looked_at, stalled_ns; /* when the disk hooks were last decided on, and the sum */
	bool watches_disks;
	bool awaits_hooks;    /* it wants to, and they are being loaded */
	uint64_t surveyed_ns; /* memory_stall_ns() at the last survey */
	uint64_t oom_targets[OOM_KILLS_MAX];
	size_t ooms_surveyed;
};

/* What the job did between two readings of its books. */
struct time_spent time_spent_since(const struct job *job, const struct books *now,
				   const struct books *before);

void shortage_begin(struct job *job);
uint64_t shortage_step(struct job *job, const struct books *books);
/* For an EVENT_OOM_KILL. */
void shortage_note_oom(struct job *job, const struct proc *victim);
/* Judges job->books. */
void shortage_report(struct job *job);
/* Once the report has all its spans. */
void shortage_name_spans(struct report *report);

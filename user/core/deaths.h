/* The report's `deaths`: members that a signal ended. */
#pragma once

#include "core/core.h"

/* Each has its own room, so that a thousand SIGPIPEs do not crowd out one crash. */
enum death_class {
	DEATH_ROUTINE, /* SIGPIPE, or part of bursar's own kill */
	DEATH_BY_MEMBER,
	DEATH_UNINTENDED,
	DEATH_CLASSES,
};

struct deaths {
	VEC(struct death) kept[DEATH_CLASSES];
	uint64_t total[DEATH_CLASSES];
};

/* For each process that has finished. */
void deaths_note(struct job *job, const struct proc *proc);
/* Moves them into the report. */
void deaths_report(struct job *job, struct report *report);
void deaths_free(struct deaths *deaths);

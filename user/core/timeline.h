/* The books over time, in bounded room: when it is full, every other sample goes. */
#pragma once

#include "report/report.h"

struct timeline {
	VEC(struct sample) samples;
	struct sample peaks; /* as of the last sample */
	uint64_t period_ns, due;
};

/* Takes a sample if one is due, and returns when the next is. */
uint64_t timeline_step(struct timeline *timeline, const struct books *books);
/* Fills the report's `timeline`, which ends with its books. */
void timeline_report(const struct timeline *timeline, struct report *report);
void timeline_free(struct timeline *timeline);

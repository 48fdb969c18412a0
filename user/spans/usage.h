/* A span's memory, and its counts of fds, threads and processes. */
#pragma once

#include "kernel/peaks.h"
#include "report/report.h"

struct span;

/* The process that a span is in: as the span began, and with its peaks since. */
struct usage_meter {
	bool has_memory;
	struct resident_reading resident;
	struct process_peaks start, latest;
};

/* These two leave a span of a child alone, since its account has all its figures. */
void usage_begin(struct span *span);
/* Needs span->books, and sets span->usage. */
void usage_end(struct span *span);
/* For the report, once the work has ended. */
struct span_usage usage_of(const struct span *span);

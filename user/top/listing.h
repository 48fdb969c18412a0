/* The rows that are shown, in their order. */
#pragma once

#include "top/rows.h"

/* From left to right. */
enum column {
	COLUMN_PID,
	COLUMN_CPU,
	COLUMN_WAIT,
	COLUMN_FDS,
	COLUMN_FD_GROWTH,
	COLUMN_THREADS,
	COLUMN_THREAD_GROWTH,
	COLUMN_RSS,
	COLUMN_READ,
	COLUMN_WRITE,
	COLUMN_MAJOR_FAULTS,
	COLUMN_PAGING,
	COLUMN_PROCS,
	COLUMN_ENDED,
	COLUMN_NAME,
	COLUMN_COUNT,
};

struct choice {
	enum grouping by;
	enum column sort;
	char filter[256]; /* part of a name or cgroup, in any case, or a PID */
};

struct line {
	const struct row *row;
	unsigned depth;
};

struct listing {
	VEC(struct line) lines;
};

/* In the tree each row follows its parent, and a match brings its ancestors and descendants. */
struct listing listing_of(const struct groupings *groupings, const struct choice *choice);

/* The figure in any column but the name. */
double row_figure(const struct row *row, enum column column);

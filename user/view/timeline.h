/* What the page and the trace both draw over time. */
#pragma once

#include <jansson.h>

#include "base/memory.h"
#include "view/fields.h"
#include "view/figures.h"

struct series {
	const char *key, *label;
	bool is_total; /* a running total of nanoseconds, drawn as the CPUs that it amounts to */
	struct quantity (*say)(double value);
};

#define SERIES_COUNT 5
extern const struct series all_series[SERIES_COUNT];

/* The series had this value from `start_ns` to `end_ns`. */
struct step {
	double start_ns, end_ns, value;
};

struct steps {
	VEC(struct step) list;
};

/* None for a series that was not measured. */
struct steps steps_of(const json_t *report, const struct series *series);

struct placed_span {
	size_t index; /* in the report's spans */
	bool failed;
	double start_ns, wall_ns;
	size_t lane;
};

struct placed_spans {
	VEC(struct placed_span) list;
	size_t lanes;
};

/* By start, each in the first lane where it overlaps no other. */
struct placed_spans place_spans(const json_t *report);

/* When a process ended, or the account did if that came first. */
static inline double process_end_ns(const json_t *report, const json_t *process)
{
	return has_number(process, "end_ns") ? number(process, "end_ns")
					     : number(report, "wall_ns");
}

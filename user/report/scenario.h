/* What the soak of one scenario has found, as plain data. */
#pragma once

#include "base/memory.h"
#include "judge/verdict.h"
#include "judge/gauges.h"
#include "judge/heap.h"
#include "judge/trend.h"

#define SAMPLES_A_ROUND 45
#define ROUNDS_MAX 4 /* doubled twice */

struct measure {
	struct gauge gauge;				   /* its name and tolerance */
	int64_t samples[ROUNDS_MAX * SAMPLES_A_ROUND + 1]; /* the first is the baseline */
	enum trend trend;				   /* unknown if the scenario has a note */
};

/* Of the second pass, which looks for the lines behind a growth of memory. */
struct heap_result {
	bool was_due;
	uint64_t iterations, wall_ns;
	struct heap_lines lines;
	char *note; /* why the lines are missing or do not add up, or nullptr */
};

struct scenario {
	char *name;
	char *note;	   /* why it did not finish, or nullptr */
	unsigned findings; /* enum finding_kind */
	uint64_t warmup, iterations, wall_ns;
	size_t taken; /* samples of each measure; if there are measures, at least one */
	VEC(struct measure) measures;
	struct heap_result heap;
};

struct scenarios {
	VEC(struct scenario) list;
};

void scenario_free(struct scenario *scenario);
void scenarios_free(struct scenarios *scenarios);
/* Of all of them. */
unsigned scenarios_findings(const struct scenarios *scenarios);

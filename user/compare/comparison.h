/* Which tests, commands and totals of the new runs are heavier than in the base runs. */
#pragma once

#include "compare/noise.h"
#include "compare/runs.h"

struct comparison_setup {
	unsigned failing; /* a bit for each measure that can fail it; 0 for all but the advisory */
	bool same_runner; /* no pace is discounted */
};

struct increase {
	const struct subject *subject;
	const struct outcome *outcome;
	const struct compared_measure *measure;
	struct noise noise;
	bool fails;
};

enum standing {
	STANDING_COMPARED,
	STANDING_NEW,
	STANDING_MISSING,
	STANDING_NOT_COMPARED,
};

struct outcome {
	enum standing standing;
	size_t base_runs;
	bool has_new;	      /* a new run has figures for it */
	double command_exit;  /* of that run */
	bool judged, heavier; /* by a measure that can fail it */
	double rank;	      /* its largest increase, in units of the least that counts */
};

/* It points into `runs`. */
struct comparison {
	const struct runs *runs;
	struct comparison_setup setup;
	struct outcome *outcomes;	/* one for each subject */
	VEC(struct increase) increases; /* by subject: tests first, and the largest first */
	size_t compared[SUBJECT_KINDS];
	/* How many compared subjects lack a measure, by the side that lacks it. */
	size_t lacking[SUBJECT_KINDS][MEASURE_COUNT][SIDES];
	bool has_additions; /* what some tests use was taken off totals and commands */
};

struct comparison compare_runs(struct runs *runs, struct comparison_setup setup);
void comparison_free(struct comparison *comparison);

/* 0, EXIT_CHECK_FAILED, or a negative errno when there was too little to judge by. */
int comparison_status(const struct comparison *comparison);

/* As docs/compare.md describes it. */
json_t *comparison_json(const struct comparison *comparison);

#include "compare/pace.h"

#include <math.h>

#include "compare/noise.h"
#include "compare/statistics.h"

constexpr size_t WITNESSES_LEAST = 5;
/*
 * Small tests gain more from a quiet runner than large ones do. So this much of a new run's speed
 * is not held against its tests.
 */
constexpr double FASTER_MARGIN = 1.15;

struct ratios {
	VEC(struct weighted) list;
};

/* 0 if too few base runs have it. */
static double usual_cpu(const struct runs *runs, const struct subject *subject)
{
	auto_free double *values = must(calloc(subject->figures.count + 1, sizeof(*values)));
	size_t count = 0;

	vec_foreach(it, &subject->figures)
		if (runs->list.items[it->run].side == SIDE_BASE && it->values[MEASURE_CPU] > 0)
			values[count++] = it->values[MEASURE_CPU];
	return count < BASE_RUNS_LEAST ? 0 : median(values, count);
}

static int heaviest_first(const void *a, const void *b)
{
	return ORDER(((const struct weighted *)b)->weight, ((const struct weighted *)a)->weight);
}

/* None weighs more than the third largest, so no one subject can pass for the runner. */
static double pace_of(struct ratios *ratios)
{
	struct weighted *items = ratios->list.items;

	if (ratios->list.count < WITNESSES_LEAST)
		return 0;
	vec_sort(&ratios->list, heaviest_first);
	items[0].weight = items[1].weight = items[2].weight;
	return weighted_median(items, ratios->list.count);
}

static void estimate_from(struct runs *runs, enum subject_kind kind)
{
	auto_free struct ratios *by_run = must(calloc(runs->list.count + 1, sizeof(*by_run)));

	vec_foreach(subject, &runs->subjects) {
		double usual = subject->kind == kind ? usual_cpu(runs, subject) : 0;

		vec_foreach(it, &subject->figures)
			if (usual > 0 && it->values[MEASURE_CPU] > 0)
				*vec_push(&by_run[it->run].list) =
					(struct weighted){ it->values[MEASURE_CPU] / usual, usual };
	}
	for (size_t i = 0; i < runs->list.count; i++) {
		if (runs->list.items[i].pace == 0)
			runs->list.items[i].pace = pace_of(&by_run[i]);
		vec_free(&by_run[i].list);
	}
}

void pace_estimate(struct runs *runs)
{
	estimate_from(runs, SUBJECT_TEST);
	estimate_from(runs, SUBJECT_COMMAND);
	vec_foreach(run, &runs->list)
		if (run->side == SIDE_NEW && run->pace < 1)
			run->pace = fmin(run->pace * FASTER_MARGIN, 1);
}

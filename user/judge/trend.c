#include "judge/trend.h"

#include <math.h>

#define PARTS 8

/* Growth that keeps this share of its earlier pace is not dying down. */
#define STEADY_PACE 0.8
#define LAST_CALL_PACE 0.6

/*
 * Memory that is given back later was not leaked, so the level at any point is the least from
 * there on. That flattens a collector's sawtooth. The last samples only serve as that look ahead.
 * Rises are scaled up to make good the part of the run that they leave out.
 */
static void measure_rises(const int64_t *samples, size_t count, double rises[PARTS])
{
	size_t reach = count - 1 - (count - 1) / (PARTS + 1);
	size_t at = count - 1;
	int64_t least = samples[at];
	double later = 0;

	for (int part = PARTS; part >= 0; part--) {
		while (at > part * reach / PARTS)
			if (samples[--at] < least)
				least = samples[at];
		if (part < PARTS)
			rises[part] = (later - (double)least) * (double)(count - 1) / (double)reach;
		later = (double)least;
	}
}

/* Cuts the largest rise down to the next largest, and says where it was. */
static int level_step(double rises[PARTS])
{
	int largest = 0;
	double next = 0;

	for (int part = 1; part < PARTS; part++)
		if (rises[part] > rises[largest])
			largest = part;
	for (int part = 0; part < PARTS; part++)
		if (part != largest && rises[part] > next)
			next = rises[part];
	rises[largest] = next;
	return largest;
}

static double sum(const double *rises, int from, int to)
{
	double total = 0;

	while (from < to)
		total += rises[from++];
	return total;
}

/* How far the samples swing: their third largest fall, since one or two can be a clean-up. */
static double swing(const int64_t *samples, size_t count)
{
	double largest[3] = {};

	for (size_t i = 1; i < count; i++) {
		double fall = (double)samples[i - 1] - (double)samples[i];

		for (int rank = 0; rank < 3; rank++) {
			double smaller = fmin(fall, largest[rank]);

			largest[rank] = fmax(fall, largest[rank]);
			fall = smaller;
		}
	}
	return largest[2];
}

static enum trend shape_of(double rises[PARTS], double allowed, bool must_decide)
{
	int step = level_step(rises);

	/* A jump at the very end may be where a leak starts. */
	if (sum(rises, 0, PARTS) <= allowed)
		return step < PARTS - 1 || must_decide ? TREND_STEP : TREND_UNSURE;

	double second = sum(rises, 2, 4), third = sum(rises, 4, 6), last = sum(rises, 6, 8);
	double quiet = allowed / 4;

	if (third + last <= 2 * quiet && last <= quiet)
		return TREND_SETTLED;
	if (second > quiet && third > quiet && last > quiet && last >= STEADY_PACE * second &&
	    last >= STEADY_PACE * third)
		return TREND_STEADY;
	if (!must_decide)
		return TREND_UNSURE;
	if (last <= quiet)
		return TREND_SETTLED;
	return last >= LAST_CALL_PACE * third ? TREND_STEADY : TREND_SLOWING;
}

enum trend trend_of(const int64_t *samples, size_t count, int64_t tolerance, bool must_decide)
{
	double rises[PARTS];

	measure_rises(samples, count, rises);

	double allowed = (double)tolerance, noise = 2 * swing(samples, count);
	double total = sum(rises, 0, PARTS);

	if (total <= allowed)
		return TREND_FLAT;
	if (total <= allowed + noise)
		return must_decide ? TREND_FLAT : TREND_UNSURE;

	enum trend trend = shape_of(rises, allowed, must_decide);

	/* Amid large swings, growth can seem to pause. */
	return trend != TREND_STEADY && noise > allowed && !must_decide ? TREND_UNSURE : trend;
}

const char *trend_name(enum trend trend)
{
	static const char *const names[] = {
		[TREND_FLAT] = "flat",	     [TREND_STEP] = "step",	[TREND_SETTLED] = "settled",
		[TREND_SLOWING] = "slowing", [TREND_STEADY] = "steady", [TREND_UNSURE] = nullptr,
	};

	return names[trend];
}

/*
 * A subject is heavier if it is past all of these:
 *
 * - the measure's least increase, and the highest of its base runs;
 * - the upper end of a prediction interval for its logarithm. A few runs say little of a variance,
 *   so subjects of a like size lend theirs, as in Smyth's moderated t;
 * - the spikes in the base runs of subjects up to its size. A garbage collection or a new worker
 *   thread lands on another test each time, so one that has been steady may be next.
 */
#include "compare/noise.h"

#include <math.h>
#include <sys/param.h>

#include "base/memory.h"
#include "compare/statistics.h"

/* Of a false alarm among all the subjects, if their noise is log-normal. */
constexpr double FALSE_ALARM_CHANCE = 0.005;
constexpr size_t PEERS = 8;
constexpr size_t PEERS_LEAST = 4;
/* Beyond this Student's distribution hardly changes, and its series only gets longer. */
constexpr size_t FREEDOM_MOST = 100;
/* A shared host slows a CPU by up to this part for a moment, and the base runs may have had none.
 */
constexpr double SLOW_SPELL_PART = 0.3;
constexpr double SLOW_SPELL_NS = 1e9;
/* An increase and a decrease are of a like size within this factor. */
constexpr double LIKE_SIZE = 1.6;
constexpr double DECREASE_LEAST_PART = 0.15;

struct noise noise_of(const struct compared_measure *measure, double *values, size_t runs)
{
	struct noise noise = { .runs = runs, .middle = median(values, runs) };

	noise.low = values[0];
	noise.high = values[runs - 1];
	noise.spike = noise.high - values[runs - 2];
	/* The offset keeps what is near zero from seeming to vary a lot. */
	for (size_t i = 0; i < runs; i++)
		values[i] = log(values[i] + measure->least_amount);
	noise.variance = sample_variance(values, runs);
	return noise;
}

static int smallest_first(const void *left, const void *right)
{
	const struct noise *a = left, *b = right;

	return ORDER(a->middle, b->middle) ?: ORDER(a->subject, b->subject);
}

/* The median of a sample variance is below the true one by this factor (Wilson and Hilferty). */
static double median_bias(size_t runs)
{
	return pow(1 - 2 / (9 * (double)(runs - 1)), 3);
}

/* Returns how many peers there are. Each is worth one degree of freedom. */
static size_t variance_of_peers(const struct noise *subjects, size_t count, size_t at,
				double *variance)
{
	size_t peers = MIN(PEERS, count - 1), found = 0;
	size_t first = MIN(at - MIN(at, peers / 2), count - 1 - peers);
	double variances[PEERS];

	if (peers < PEERS_LEAST)
		return 0;
	for (size_t i = first; found < peers; i++)
		if (i != at)
			variances[found++] = subjects[i].variance / median_bias(subjects[i].runs);
	*variance = median(variances, peers);
	return peers;
}

static double predicted_most(const struct compared_measure *measure, const struct noise *subjects,
			     size_t count, size_t at, double chance)
{
	const struct noise *it = &subjects[at];
	double lent = 0, runs = (double)it->runs;
	size_t peers = variance_of_peers(subjects, count, at, &lent);
	double variance =
		((double)peers * lent + (runs - 1) * it->variance) / ((double)peers + runs - 1);

	/* All tests share a runner's unsteady pace, but a count that varies does so on its own. */
	if (!(measure->traits & MEASURE_PACED))
		variance = fmax(variance, it->variance);

	double spread = sqrt(variance * (1 + 1 / runs)) *
			student_quantile(MIN(peers + it->runs - 1, FREEDOM_MOST), chance);

	return it->middle + (it->middle + measure->least_amount) * expm1(spread);
}

/* The chance is shared by size: noise can hardly take a small subject past the least increase. */
static double weight_of(const struct compared_measure *measure, const struct noise *subject)
{
	return subject->middle + measure->least_amount / 20;
}

static double least_increase(const struct compared_measure *measure, double base)
{
	double spell =
		measure->traits & MEASURE_PACED ? SLOW_SPELL_PART * fmin(base, SLOW_SPELL_NS) : 0;

	return fmax(fmax(measure->least_amount, measure->least_part * base), spell);
}

void noise_judge(const struct compared_measure *measure, struct noise *subjects, size_t count)
{
	double weights = 0, spike = 0, spike_factor = measure->traits & MEASURE_PACED ? 1 : 2;

	if (!count)
		return;
	qsort(subjects, count, sizeof(*subjects), smallest_first);
	for (size_t i = 0; i < count; i++)
		weights += weight_of(measure, &subjects[i]);
	for (size_t i = 0, peer = 0; i < count; i++) {
		struct noise *it = &subjects[i];
		double least = it->middle + least_increase(measure, it->middle);
		double usual = it->high;

		while (peer < count &&
		       subjects[peer].middle <= 2 * it->middle + measure->least_amount)
			spike = fmax(spike, subjects[peer++].spike);
		usual = fmax(usual, it->middle + spike_factor * spike);
		if (it->latest >= least)
			usual = fmax(usual,
				     predicted_most(measure, subjects, count, i,
						    FALSE_ALARM_CHANCE * weight_of(measure, it) /
							    weights));
		it->limit = fmax(least, usual);
		it->heavier = it->latest >= least && it->latest > usual;
	}
}

static bool is_lighter(const struct compared_measure *measure, const struct noise *it)
{
	double drop = it->middle - it->latest;

	return drop >= fmax(measure->least_amount, DECREASE_LEAST_PART * it->middle) &&
	       it->low - it->latest >= drop / 2;
}

void noise_find_moves(const struct compared_measure *measure, struct noise *subjects, size_t count)
{
	for (const struct noise *from = subjects; from < subjects + count; from++) {
		double drop = from->middle - from->latest, nearest = log(LIKE_SIZE);
		struct noise *best = nullptr;

		if (!is_lighter(measure, from))
			continue;
		for (struct noise *to = subjects; to < subjects + count; to++) {
			double distance = to->heavier && !to->moved
						  ? fabs(log((to->latest - to->middle) / drop))
						  : INFINITY;

			if (distance < nearest) {
				nearest = distance;
				best = to;
			}
		}
		if (best) {
			best->moved = true;
			best->moved_from = from->subject;
		}
	}
}

#include "soak/trial.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "soak/trend.h"

#define DEFAULT_ITERATIONS 1000
#define ITERATIONS_MAX 1000000000000
#define DEFAULT_RSS_TOLERANCE (64 << 10)
#define SAMPLES_A_ROUND 45
#define ROUNDS_MAX 4 /* doubled twice */
#define BUILT_IN 3
#define GOLDEN 0x9e3779b97f4a7c15ULL

struct series {
	struct gauge gauge;
	int64_t samples[ROUNDS_MAX * SAMPLES_A_ROUND + 1];
	enum trend trend;
};

struct trial {
	char *name, *note;
	const char *verdict;
	struct soak_plan plan;
	uint64_t began_ns, wall_ns;
	size_t per_round, rounds;
	size_t taken; /* samples, the baseline among them */
	VEC(struct series) series;
};

struct soak_plan soak_plan_default(void)
{
	return (struct soak_plan){ .iterations = DEFAULT_ITERATIONS };
}

static int set_tolerance(struct soak_plan *plan, const char *text)
{
	const char *equals = strchr(text, '=');
	auto_free char *name = must(strndup(text, strcspn(text, "=")));
	uint64_t amount;

	if (!equals)
		return fail(EINVAL, "it should read NAME=AMOUNT, as in rss=1M");
	return parse_size(equals + 1, &amount)
		       ?: gauges_set(&plan->tolerances, name, 0, (int64_t)amount);
}

static int set_iterations(struct soak_plan *plan, const char *text)
{
	int error = parse_count(text, ITERATIONS_MAX, &plan->iterations);

	if (!error && plan->iterations < TREND_SAMPLES_MIN - 1)
		return fail(EINVAL, "it takes at least %d to tell a trend", TREND_SAMPLES_MIN - 1);
	return error;
}

int soak_plan_set(struct soak_plan *plan, const char *key, const char *value)
{
	int error;

	if (!strcmp(key, "iterations")) {
		error = set_iterations(plan, value);
	} else if (!strcmp(key, "warmup")) {
		error = parse_count(value, ITERATIONS_MAX, &plan->warmup);
		plan->warmup_given = true;
	} else if (!strcmp(key, "tolerance")) {
		error = set_tolerance(plan, value);
	} else {
		error = fail(EINVAL, "soak has no such option");
	}
	return error ? fail(-error, "--%.80s: %s", key, failure()) : 0;
}

struct trial *trial_new(const char *name, const struct soak_plan *plan)
{
	struct trial *trial = must(malloc(sizeof(*trial)));

	*trial = (struct trial){ .name = must(strdup(name)),
				 .plan = *plan,
				 .began_ns = now_ns(),
				 .per_round = MIN(plan->iterations, SAMPLES_A_ROUND),
				 .rounds = 1 };
	if (!plan->warmup_given)
		trial->plan.warmup = (plan->iterations + 9) / 10;
	return trial;
}

void trial_free(struct trial *trial)
{
	if (!trial)
		return;
	vec_free(&trial->series);
	free(trial->name);
	free(trial->note);
	free(trial);
}

/* The iterations, with the warm-up, that come before a number of samples. */
static uint64_t iterations_for(const struct trial *trial, size_t samples)
{
	if (!samples)
		return 0;

	uint64_t index = samples - 1, spacing = trial->plan.iterations / trial->per_round;
	/* Evenly spaced, a sawtooth of nearly the same period would look like a slope. */
	uint64_t jitter = (index * index * GOLDEN >> 32) % (spacing / 2 + 1);

	return trial->plan.warmup + index * trial->plan.iterations / trial->per_round -
	       (index % trial->per_round ? jitter : 0);
}

uint64_t trial_done(const struct trial *trial)
{
	return iterations_for(trial, trial->taken);
}

uint64_t trial_total(const struct trial *trial)
{
	return trial->plan.warmup + trial->rounds * trial->plan.iterations;
}

uint64_t trial_batch(const struct trial *trial)
{
	return iterations_for(trial, trial->taken + 1) - trial_done(trial);
}

const char *trial_verdict(const struct trial *trial)
{
	return trial->verdict;
}

const char *trial_name(const struct trial *trial)
{
	return trial->name;
}

void trial_stop(struct trial *trial, const char *verdict, const char *why)
{
	trial->verdict = verdict;
	trial->note = why ? must(strdup(why)) : NULL;
	trial->wall_ns = now_ns() - trial->began_ns;
}

static struct series *find_series(const struct trial *trial, const char *name)
{
	vec_foreach(series, &trial->series)
		if (!strcmp(series->gauge.name, name))
			return series;
	return NULL;
}

static int add_series(struct trial *trial, const struct gauge *gauge)
{
	if (find_series(trial, gauge->name))
		return fail(EINVAL, "'%s' is measured already; give the gauge another name",
			    gauge->name);
	vec_push(&trial->series)->gauge = *gauge;
	return 0;
}

static int start_series(struct trial *trial, const struct gauges *gauges)
{
	static const struct gauge built_in[BUILT_IN] = { { "rss", 0, DEFAULT_RSS_TOLERANCE },
							 { "fds", 0, 0 },
							 { "threads", 0, 0 } };
	const struct gauges *tolerances = &trial->plan.tolerances;
	int error = 0;

	trial->series.count = 0;
	for (size_t i = 0; !error && i < BUILT_IN + gauges->count; i++)
		error = add_series(trial,
				   i < BUILT_IN ? &built_in[i] : &gauges->items[i - BUILT_IN]);
	for (size_t i = 0; !error && i < tolerances->count; i++) {
		struct series *series = find_series(trial, tolerances->items[i].name);

		if (!series)
			return fail(EINVAL, "--tolerance: '%s' is not rss, fds, threads or a gauge",
				    tolerances->items[i].name);
		series->gauge.tolerance = tolerances->items[i].tolerance;
	}
	return error;
}

static void judge(struct trial *trial)
{
	bool steady = false, unsure = false;

	vec_foreach(series, &trial->series) {
		series->trend = trend_of(series->samples, trial->taken, series->gauge.tolerance,
					 trial->rounds == ROUNDS_MAX);
		steady |= series->trend == TREND_STEADY;
		unsure |= series->trend == TREND_UNSURE;
	}
	if (unsure && !steady)
		trial->rounds *= 2;
	else
		trial_stop(trial, steady ? "leak" : "ok", NULL);
}

int trial_sample(struct trial *trial, const struct usage *usage, const struct gauges *gauges)
{
	const int64_t measured[BUILT_IN] = { usage->rss_bytes, usage->fds, usage->threads };
	int error = trial->taken ? 0 : start_series(trial, gauges);

	if (error)
		return error;
	if (BUILT_IN + gauges->count > trial->series.count)
		return fail(EINVAL, "a gauge was reported that had no baseline after the warm-up");
	for (size_t i = 0; i < trial->series.count; i++) {
		struct series *series = &trial->series.items[i];
		const struct gauge *gauge = gauges_find(gauges, series->gauge.name);

		if (i >= BUILT_IN && !gauge)
			return fail(ENODATA, "gauge %s is no longer reported", series->gauge.name);
		series->samples[trial->taken] = i < BUILT_IN ? measured[i] : gauge->value;
	}
	if (++trial->taken > trial->rounds * trial->per_round)
		judge(trial);
	return 0;
}

static json_t *series_report(const struct trial *trial, const struct series *series)
{
	json_int_t baseline = series->samples[0], final = series->samples[trial->taken - 1];
	json_t *samples = json_array();

	for (size_t i = 0; i < trial->taken; i++)
		json_array_append_new(samples, json_integer(series->samples[i]));
	return must(json_pack("{so sI sI sI sI ss? so}", "name", json_text(series->gauge.name),
			      "baseline", baseline, "final", final, "growth", final - baseline,
			      "tolerance", (json_int_t)series->gauge.tolerance, "trend",
			      trial->note ? NULL : trend_name(series->trend), "samples", samples));
}

json_t *trial_report(const struct trial *trial)
{
	uint64_t iterations = trial->taken ? trial_done(trial) - trial->plan.warmup : 0;
	json_t *measures = json_array();

	vec_foreach(series, &trial->series)
		if (trial->taken)
			json_array_append_new(measures, series_report(trial, series));
	return must(json_pack("{so ss sI sI sI so so}", "name", json_text(trial->name), "verdict",
			      trial->verdict, "warmup", (json_int_t)trial->plan.warmup,
			      "iterations", (json_int_t)iterations, "wall_ns",
			      (json_int_t)trial->wall_ns, "measures", measures, "note",
			      json_text(trial->note)));
}

#include "soak/trial.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"

#define DEFAULT_ITERATIONS 1000
#define ITERATIONS_MAX 1000000000000
#define DEFAULT_RSS_TOLERANCE (64 << 10)
#define GOLDEN 0x9e3779b97f4a7c15ULL

/* What is measured of every worker, before its gauges. */
static const struct built_in {
	struct gauge gauge;
	size_t offset; /* in struct usage */
} counters[] = {
	{ { "rss", .tolerance = DEFAULT_RSS_TOLERANCE }, offsetof(struct usage, rss_bytes) },
	{ { .name = "fds" }, offsetof(struct usage, fds) },
	{ { .name = "threads" }, offsetof(struct usage, threads) },
};

#define COUNTERS ARRAY_SIZE(counters)

struct trial {
	struct scenario scenario;
	bool over;
	struct soak_plan plan;
	uint64_t began_ns;
	size_t per_round, rounds;
	size_t tallies_from; /* among the measures; they follow the gauges */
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

	*trial = (struct trial){ .scenario.name = must(strdup(name)),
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
	scenario_free(&trial->scenario);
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
	return iterations_for(trial, trial->scenario.taken);
}

uint64_t trial_total(const struct trial *trial)
{
	return trial->plan.warmup + trial->rounds * trial->plan.iterations;
}

uint64_t trial_batch(const struct trial *trial)
{
	return iterations_for(trial, trial->scenario.taken + 1) - trial_done(trial);
}

struct scenario *trial_result(struct trial *trial)
{
	return trial->over ? &trial->scenario : nullptr;
}

const char *trial_name(const struct trial *trial)
{
	return trial->scenario.name;
}

void trial_stop(struct trial *trial, unsigned findings, const char *why)
{
	struct scenario *scenario = &trial->scenario;

	trial->over = true;
	scenario->findings = findings;
	scenario->note = why ? must(strdup(why)) : nullptr;
	scenario->wall_ns = now_ns() - trial->began_ns;
	scenario->warmup = trial->plan.warmup;
	if (scenario->taken)
		scenario->iterations = trial_done(trial) - scenario->warmup;
	else
		vec_free(&scenario->measures);
}

void trial_record(struct trial *trial, struct scenarios *scenarios)
{
	*vec_push(&scenarios->list) = trial->scenario;
	free(trial);
}

static struct measure *find_measure(const struct trial *trial, const char *name)
{
	vec_foreach(measure, &trial->scenario.measures)
		if (!strcmp(measure->gauge.name, name))
			return measure;
	return nullptr;
}

static int add_measure(struct trial *trial, const struct gauge *gauge)
{
	if (find_measure(trial, gauge->name))
		return fail(EINVAL, "'%s' is measured already; give the gauge another name",
			    gauge->name);
	vec_push(&trial->scenario.measures)->gauge = *gauge;
	return 0;
}

static int start_measures(struct trial *trial, const struct gauges *gauges)
{
	const struct gauges *tolerances = &trial->plan.tolerances;
	int error = 0;

	trial->scenario.measures.count = 0;
	for (size_t i = 0; !error && i < COUNTERS + gauges->count; i++)
		error = add_measure(trial, i < COUNTERS ? &counters[i].gauge
							: &gauges->items[i - COUNTERS]);
	trial->tallies_from = trial->scenario.measures.count;
	/* A gauge of the user's keeps its name. */
	for_each_tally(tally)
	{
		struct gauge gauge = { .tolerance = tally_classes[tally].soak_tolerance };

		snprintf(gauge.name, sizeof(gauge.name), "%s", tally_classes[tally].name);
		if (!find_measure(trial, gauge.name))
			vec_push(&trial->scenario.measures)->gauge = gauge;
	}
	for (size_t i = 0; !error && i < tolerances->count; i++) {
		struct measure *measure = find_measure(trial, tolerances->items[i].name);

		if (!measure)
			return fail(
				EINVAL,
				"--tolerance: '%s' is not rss, fds, threads, a tally or a gauge",
				tolerances->items[i].name);
		measure->gauge.tolerance = tolerances->items[i].tolerance;
	}
	return error;
}

static void end_round(struct trial *trial)
{
	bool steady = false, unsure = false;

	vec_foreach(measure, &trial->scenario.measures) {
		measure->trend = trend_of(measure->samples, trial->scenario.taken,
					  measure->gauge.tolerance, trial->rounds == ROUNDS_MAX);
		steady |= measure->trend == TREND_STEADY;
		unsure |= measure->trend == TREND_UNSURE;
	}
	if (unsure && !steady)
		trial->rounds *= 2;
	else
		trial_stop(trial, found_if(steady, FOUND_LEAK), nullptr);
}

int trial_sample(struct trial *trial, const struct usage *usage, const struct gauges *gauges)
{
	int error = trial->scenario.taken ? 0 : start_measures(trial, gauges);

	if (error)
		return error;
	if (COUNTERS + gauges->count > trial->tallies_from)
		return fail(EINVAL, "a gauge was reported that had no baseline after the warm-up");
	for (size_t i = 0; i < trial->scenario.measures.count; i++) {
		struct measure *measure = &trial->scenario.measures.items[i];
		const struct gauge *gauge = gauges_find(gauges, measure->gauge.name);
		int64_t *sample = &measure->samples[trial->scenario.taken];

		if (i < COUNTERS)
			*sample = *(const int64_t *)((const char *)usage + counters[i].offset);
		else if (i >= trial->tallies_from)
			*sample = usage->tallies
					  .count[tally_named(measure->gauge.name) - tally_classes];
		else if (gauge)
			*sample = gauge->value;
		else
			return fail(ENODATA, "gauge %s is no longer reported", measure->gauge.name);
	}
	if (++trial->scenario.taken > trial->rounds * trial->per_round)
		end_round(trial);
	return 0;
}

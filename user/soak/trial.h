/*
 * One scenario's soak, as plain bookkeeping. Whoever drives it repeats, until it is over: run
 * trial_batch() iterations, measure, and call trial_sample().
 */
#pragma once

#include "judge/tallies.h"
#include "report/scenario.h"

struct soak_plan {
	uint64_t iterations, warmup;
	bool warmup_given;
	struct gauges tolerances;
};

struct usage {
	int64_t rss_bytes, fds, threads;
	struct tallies tallies;
};

struct trial;

struct soak_plan soak_plan_default(void);
/* Sets "iterations", "warmup" or "tolerance". */
int soak_plan_set(struct soak_plan *plan, const char *key, const char *value);

struct trial *trial_new(const char *name, const struct soak_plan *plan);
void trial_free(struct trial *trial);

uint64_t trial_batch(const struct trial *trial);
/* Every sample must have the gauges of the first. */
int trial_sample(struct trial *trial, const struct usage *usage, const struct gauges *gauges);
/* Ends it early. `findings` is FOUND_FAILURE or FOUND_UNMEASURED. */
void trial_stop(struct trial *trial, unsigned findings, const char *why);

/* nullptr until it is over. */
struct scenario *trial_result(struct trial *trial);
const char *trial_name(const struct trial *trial);
/* Both count the warm-up. The total grows when growth is neither steady nor over. */
uint64_t trial_done(const struct trial *trial);
uint64_t trial_total(const struct trial *trial);

/* Moves the result of a trial that is over to the list, and frees the trial. */
void trial_record(struct trial *trial, struct scenarios *scenarios);

#include "compare/comparison.h"

#include <math.h>

#include "base/error.h"
#include "compare/pace.h"

/* Totals and commands have many parts, so one more of anything is no news. */
constexpr double LEAST_PART_OF_SUMS = 0.1;

static const struct run *run_of(const struct comparison *comparison, const struct run_figures *it)
{
	return &comparison->runs->list.items[it->run];
}

static struct outcome *outcome_of(const struct comparison *comparison,
				  const struct subject *subject)
{
	return &comparison->outcomes[subject - comparison->runs->subjects.items];
}

/* A job that failed may have done only part of its work, so only like endings are compared. */
static bool counts(const struct comparison *comparison, const struct subject *subject,
		   const struct run_figures *it, enum side side)
{
	const struct run *run = run_of(comparison, it);

	return run->side == side &&
	       (subject->kind == SUBJECT_TEST ||
		run->command_exit == outcome_of(comparison, subject)->command_exit);
}

static void find_standing(struct comparison *comparison, const struct subject *subject)
{
	struct outcome *outcome = outcome_of(comparison, subject);

	vec_foreach(it, &subject->figures) {
		const struct run *run = run_of(comparison, it);

		if (run->side == SIDE_NEW && (!outcome->has_new || run->command_exit == 0))
			outcome->command_exit = run->command_exit;
		outcome->has_new |= run->side == SIDE_NEW;
	}
	vec_foreach(it, &subject->figures)
		outcome->base_runs += counts(comparison, subject, it, SIDE_BASE);
	if (!subject->seen[SIDE_BASE])
		outcome->standing = STANDING_NEW;
	else if (!subject->seen[SIDE_NEW])
		outcome->standing = STANDING_MISSING;
	else if (!outcome->has_new || outcome->base_runs < BASE_RUNS_LEAST)
		outcome->standing = STANDING_NOT_COMPARED;
}

/* A pull request that adds a test has not made the job heavier by what that test uses. */
static void note_addition(struct comparison *comparison, struct run *run,
			  const struct run_figures *test)
{
	double peaks = 0;

	if (run->side != SIDE_NEW)
		return;
	comparison->has_additions = true;
	for (size_t i = 0; i < MEASURE_COUNT; i++)
		if (measures[i].traits & MEASURE_PEAK)
			peaks += fmax(test->values[i], 0);
	for (size_t i = 0; i < MEASURE_COUNT; i++) {
		double used = fmax(test->values[i], 0) * (double)test->instances;

		run->added[i] = measures[i].traits & MEASURE_PEAK ? fmax(run->added[i], peaks)
								  : run->added[i] + used;
	}
}

static bool base_has_tests(const struct runs *runs)
{
	vec_foreach(subject, &runs->subjects)
		if (subject->kind == SUBJECT_TEST && subject->seen[SIDE_BASE])
			return true;
	return false;
}

static void note_additions(struct comparison *comparison, struct runs *runs)
{
	/* Base runs without spans may have done the same work. */
	if (!base_has_tests(runs))
		return;
	vec_foreach(subject, &runs->subjects) {
		if (subject->kind != SUBJECT_TEST ||
		    outcome_of(comparison, subject)->standing == STANDING_COMPARED)
			continue;
		vec_foreach(it, &subject->figures)
			note_addition(comparison, &runs->list.items[it->run], it);
		vec_foreach(it, &subject->set_aside)
			if (!subject->seen[SIDE_BASE])
				note_addition(comparison, &runs->list.items[it->run], it);
	}
}

/* Returns how many runs of that side have the measure. */
static size_t gather(const struct comparison *comparison, const struct subject *subject,
		     size_t measure, enum side side, double *values)
{
	size_t count = 0;

	vec_foreach(it, &subject->figures) {
		const struct run *run = run_of(comparison, it);
		double value = it->values[measure];

		if (isnan(value) || !counts(comparison, subject, it, side))
			continue;
		if (subject->kind != SUBJECT_TEST)
			value = fmax(value - run->added[measure], 0);
		if (measures[measure].traits & MEASURE_PACED && run->pace > 0)
			value /= run->pace;
		values[count++] = value;
	}
	return count;
}

static bool can_fail(const struct comparison *comparison, size_t measure)
{
	return comparison->setup.failing ? comparison->setup.failing >> measure & 1
					 : !(measures[measure].traits & MEASURE_ADVISORY);
}

/* Of several new runs the lightest stands: an increase that a repeat does not show was noise. */
static bool read_noise(struct comparison *comparison, const struct subject *subject, size_t measure,
		       double *values, struct noise *noise)
{
	size_t count = gather(comparison, subject, measure, SIDE_NEW, values);
	double latest = INFINITY;

	for (size_t i = 0; i < count; i++)
		latest = fmin(latest, values[i]);

	size_t runs = gather(comparison, subject, measure, SIDE_BASE, values);

	if (!count || runs < BASE_RUNS_LEAST) {
		if (count || runs || !(measures[measure].traits & MEASURE_OPTIONAL))
			comparison->lacking[subject->kind][measure][count ? SIDE_BASE : SIDE_NEW]++;
		return false;
	}
	*noise = noise_of(&measures[measure], values, runs);
	noise->subject = subject - comparison->runs->subjects.items;
	noise->latest = latest;
	return true;
}

/* A test that is gone has got lighter by all that it used. Returns how many were added. */
static size_t add_missing_tests(const struct comparison *comparison, size_t measure, double *values,
				struct noise *subjects)
{
	size_t count = 0;

	vec_foreach(subject, &comparison->runs->subjects) {
		bool wanted = subject->kind == SUBJECT_TEST && !subject->seen[SIDE_NEW];
		size_t runs = wanted ? gather(comparison, subject, measure, SIDE_BASE, values) : 0;

		if (runs >= BASE_RUNS_LEAST) {
			subjects[count] = noise_of(&measures[measure], values, runs);
			subjects[count++].subject = subject - comparison->runs->subjects.items;
		}
	}
	return count;
}

static void judge_measure(struct comparison *comparison, enum subject_kind kind, size_t index)
{
	const struct runs *runs = comparison->runs;
	auto_free double *values = must(calloc(runs->list.count + 1, sizeof(*values)));
	auto_free struct noise *all = must(calloc(runs->subjects.count + 1, sizeof(*all)));
	struct compared_measure measure = measures[index];
	size_t count = 0;

	if (kind != SUBJECT_TEST)
		measure.least_part = fmax(measure.least_part, LEAST_PART_OF_SUMS);
	vec_foreach(subject, &runs->subjects)
		if (subject->kind == kind &&
		    outcome_of(comparison, subject)->standing == STANDING_COMPARED)
			count += read_noise(comparison, subject, index, values, &all[count]);
	noise_judge(&measure, all, count);
	if (kind == SUBJECT_TEST)
		noise_find_moves(&measure, all,
				 count + add_missing_tests(comparison, index, values, all + count));
	for (const struct noise *it = all; it < all + count; it++) {
		struct outcome *outcome = &comparison->outcomes[it->subject];
		bool fails = can_fail(comparison, index);

		outcome->judged |= fails;
		if (!it->heavier)
			continue;
		fails &= !it->moved;
		outcome->heavier |= fails;
		outcome->rank =
			fmax(outcome->rank, (it->latest - it->middle) / measure.least_amount);
		*vec_push(&comparison->increases) =
			(struct increase){ &runs->subjects.items[it->subject], outcome,
					   &measures[index], *it, fails };
	}
}

static int in_order_of_telling(const void *left, const void *right)
{
	const struct increase *a = left, *b = right;

	return ORDER(a->subject->kind, b->subject->kind) ?: ORDER(b->outcome->rank, a->outcome->rank) ?:
		       ORDER(a->subject, b->subject) ?: ORDER(a->measure, b->measure);
}

struct comparison compare_runs(struct runs *runs, struct comparison_setup setup)
{
	struct comparison comparison = {
		.runs = runs,
		.setup = setup,
		.outcomes = must(calloc(runs->subjects.count + 1, sizeof(struct outcome))),
	};

	if (!setup.same_runner)
		pace_estimate(runs);
	vec_foreach(subject, &runs->subjects)
		find_standing(&comparison, subject);
	note_additions(&comparison, runs);
	for (enum subject_kind kind = 0; kind < SUBJECT_KINDS; kind++)
		for (size_t i = 0; i < MEASURE_COUNT; i++)
			if (measures[i].paths[kind])
				judge_measure(&comparison, kind, i);
	vec_foreach(subject, &runs->subjects) {
		struct outcome *outcome = outcome_of(&comparison, subject);

		if (outcome->standing == STANDING_COMPARED && !outcome->judged)
			outcome->standing = STANDING_NOT_COMPARED;
		comparison.compared[subject->kind] += outcome->judged;
	}
	vec_sort(&comparison.increases, in_order_of_telling);
	return comparison;
}

void comparison_free(struct comparison *comparison)
{
	free(comparison->outcomes);
	vec_free(&comparison->increases);
}

/* A suite whose tests all overlap has none, and is judged by its totals. */
static bool base_has_test_figures(const struct comparison *comparison)
{
	vec_foreach(subject, &comparison->runs->subjects)
		if (subject->kind == SUBJECT_TEST && outcome_of(comparison, subject)->base_runs)
			return true;
	return false;
}

int comparison_status(const struct comparison *comparison)
{
	const struct runs *runs = comparison->runs;
	const size_t *compared = comparison->compared;

	vec_foreach(increase, &comparison->increases)
		if (increase->fails)
			return EXIT_CHECK_FAILED;
	if (!runs->count[SIDE_NEW])
		return fail(ENODATA,
			    "--to names no report of a job; 'bursar run --json FILE' saves one");
	if (runs->count[SIDE_BASE] < BASE_RUNS_LEAST)
		return fail(ENODATA,
			    "to tell a change from noise takes %zu base runs, and there %s %zu",
			    BASE_RUNS_LEAST, runs->count[SIDE_BASE] == 1 ? "is" : "are",
			    runs->count[SIDE_BASE]);
	if (base_has_test_figures(comparison) && !compared[SUBJECT_TEST])
		return fail(ENODATA, "no test has figures in both the new run and %zu base runs",
			    BASE_RUNS_LEAST);
	if (!compared[SUBJECT_TEST] && !compared[SUBJECT_COMMAND] && !compared[SUBJECT_TOTAL])
		return fail(ENODATA, "the new run has nothing in common with %zu base runs",
			    BASE_RUNS_LEAST);
	return 0;
}

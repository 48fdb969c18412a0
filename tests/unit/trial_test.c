/* Whole soaks of made-up workers, whose memory is a function of the iteration. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "soak/trial.h"

#define N 20000
#define MIB 1048576.0
#define SEEDS 400

/* `chance` is in [0, 1), and fixed for one soak. */
typedef double growth_fn(double iteration, double chance);

static void assert_judged(growth_fn *growth, const char *verdict, const char *trend)
{
	struct soak_plan plan = soak_plan_default();

	plan.iterations = N;
	for (unsigned seed = 1; seed <= SEEDS; seed++) {
		struct trial *trial = trial_new("made up", &plan);
		unsigned noise = seed;

		for (uint64_t done = 0; !trial_result(trial);) {
			done += trial_batch(trial);

			int64_t bytes = (int64_t)growth((double)done, (seed - 1.0) / SEEDS);
			struct usage usage = { (bytes / 4096 + rand_r(&noise) % 4) * 4096,
					       5 + (rand_r(&noise) % 8 == 0), .threads = 1 };

			assert_int_equal(trial_sample(trial, &usage, &(struct gauges){}), 0);
		}

		const struct scenario *result = trial_result(trial);
		const char *rss = trend_name(result->measures.items[0].trend);

		if (strcmp(verdict_name(judge_findings(result->findings, 0).verdict), verdict) != 0)
			fail_msg("seed %u: memory is %s", seed, rss);
		if (trend)
			assert_string_equal(rss, trend);
		trial_free(trial);
	}
}

static double level(double iteration, double chance)
{
	(void)iteration;
	return chance * 100 * MIB;
}

static double sixteen_bytes(double iteration, double chance)
{
	return chance * MIB + 16 * iteration;
}

static double one_step(double iteration, double chance)
{
	return iteration > N * (0.15 + 0.8 * chance) ? 50 * MIB : 0;
}

static double random_cache(double iteration, double chance)
{
	return 32 * MIB * (1 - exp(-iteration / (N * (0.05 + 0.9 * chance))));
}

static double filling_cache(double iteration, double chance)
{
	return 1000 * fmin(iteration, N * (0.2 + 0.7 * chance));
}

static double sawtooth(double iteration, double chance)
{
	return 4 * MIB * fmod(iteration / (N * (0.01 + 0.2 * chance)), 1);
}

static double leak_in_chunks(double iteration, double chance)
{
	return MIB * floor(iteration / (N * (0.02 + 0.3 * chance)));
}

static double leak_beside_a_step(double iteration, double chance)
{
	return sixteen_bytes(iteration, chance) + one_step(iteration, chance);
}

static double leak_beside_a_cache(double iteration, double chance)
{
	return sixteen_bytes(iteration, chance) + filling_cache(iteration, chance);
}

static double leak_that_starts_late(double iteration, double chance)
{
	return 100 * fmax(0, iteration - N * 0.9 * chance);
}

static double leak_under_a_sawtooth(double iteration, double chance)
{
	return 500 * iteration + sawtooth(iteration, chance);
}

static void clean_workers_pass(void **state)
{
	(void)state;
	assert_judged(level, "ok", "flat");
	assert_judged(one_step, "ok", "step");
	assert_judged(random_cache, "ok", nullptr);
	assert_judged(filling_cache, "ok", nullptr);
	assert_judged(sawtooth, "ok", nullptr);
}

static void leaks_are_caught(void **state)
{
	(void)state;
	assert_judged(sixteen_bytes, "leak", "steady");
	assert_judged(leak_in_chunks, "leak", "steady");
	assert_judged(leak_beside_a_step, "leak", "steady");
	assert_judged(leak_beside_a_cache, "leak", "steady");
	assert_judged(leak_under_a_sawtooth, "leak", "steady");
	assert_judged(leak_that_starts_late, "leak", "steady");
}

static void a_leak_is_caught_at_any_length(void **state)
{
	struct soak_plan plan = soak_plan_default();

	(void)state;
	for (plan.iterations = 8; plan.iterations < 200; plan.iterations++) {
		struct trial *trial = trial_new("fds", &plan);
		struct usage usage = {};

		while (!trial_result(trial)) {
			usage.fds += (int64_t)trial_batch(trial);
			trial_sample(trial, &usage, &(struct gauges){});
		}
		assert_int_equal(trial_result(trial)->findings, FOUND_LEAK);
		assert_int_equal(usage.fds, trial_total(trial));
		trial_free(trial);
	}
}

static void what_is_not_measured_is_an_error(void **state)
{
	struct soak_plan plan = soak_plan_default();
	struct gauges none = {}, one = {};
	struct trial *trial = trial_new("gauges", &plan);
	struct usage usage = {};

	(void)state;
	gauges_set(&one, "objects", 1, 0);
	assert_int_equal(trial_sample(trial, &usage, &one), 0);
	assert_true(trial_sample(trial, &usage, &none) < 0);
	trial_free(trial);

	assert_int_equal(soak_plan_set(&plan, "tolerance", "objetcs=5"), 0);
	trial = trial_new("misspelt", &plan);
	assert_true(trial_sample(trial, &usage, &one) < 0);
	trial_free(trial);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(clean_workers_pass),
		cmocka_unit_test(leaks_are_caught),
		cmocka_unit_test(a_leak_is_caught_at_any_length),
		cmocka_unit_test(what_is_not_measured_is_an_error),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

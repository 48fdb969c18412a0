#include "testing.h"

#include "base/clock.h"
#include "leaks/settle.h"

#define NEVER UINT64_MAX

struct outcome {
	enum settle_step step;
	uint64_t at;
	unsigned samples;
};

/* A workload that is clean from `clean_at` on, and waits for a CPU `percent` of the time. */
static struct outcome simulate(uint64_t settle_ns, uint64_t clean_at, unsigned percent)
{
	const uint64_t began = 5 * SECOND, waited_before = 3 * SECOND;
	struct settle settle = settle_begin(settle_ns, began, waited_before);

	for (struct outcome now = { .samples = 1 };; now.at += settle.pause_ns, now.samples++) {
		now.step = settle_sample(&settle, now.at >= clean_at, began + now.at,
					 waited_before + now.at * percent / 100);
		if (now.step != SETTLE_AGAIN)
			return now;
		assert_true(settle.pause_ns > 0);
	}
}

TEST(a_clean_workload_is_not_kept_waiting)
{
	struct outcome outcome = simulate(60 * SECOND, 0, 0);

	assert_int_equal(outcome.step, SETTLE_CLEAN);
	assert_int_equal(outcome.samples, SETTLE_CLEAN_SAMPLES);
	assert_true(outcome.at < 10 * MILLISECOND);
}

TEST(no_settle_time_is_one_look)
{
	assert_int_equal(simulate(0, NEVER, 100).samples, 1);
	assert_int_equal(simulate(0, NEVER, 0).step, SETTLE_DIRTY);
	assert_int_equal(simulate(0, 0, 0).step, SETTLE_CLEAN);
}

TEST(one_clean_sample_between_dirty_ones_settles_nothing)
{
	struct settle settle = settle_begin(SECOND, 0, 0);

	for (uint64_t i = 0; i < 100; i++)
		assert_int_equal(settle_sample(&settle, i % SETTLE_CLEAN_SAMPLES, i, 0),
				 SETTLE_AGAIN);
}

TEST(only_time_that_the_workload_could_use_counts)
{
	unsigned seed = 1;

	for (int round = 0; round < 2000; round++) {
		uint64_t allowed = (1 + rand_r(&seed) % 2000) * MILLISECOND;
		unsigned percent = rand_r(&seed) % 99;
		uint64_t stretched = allowed * 100 / (100 - percent);
		struct outcome leaky = simulate(allowed, NEVER, percent);

		assert_int_equal(leaky.step, SETTLE_DIRTY);
		assert_in_range(leaky.at, stretched - 100, stretched + 2 * MILLISECOND);
		assert_int_equal(simulate(allowed, stretched - 100, percent).step, SETTLE_CLEAN);
	}
}

TEST(endless_starvation_ends)
{
	assert_in_range(simulate(SECOND, NEVER, 100).at, SETTLE_STRETCH_MAX * SECOND,
			(SETTLE_STRETCH_MAX + 1) * SECOND);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_clean_workload_is_not_kept_waiting),
		cmocka_unit_test(no_settle_time_is_one_look),
		cmocka_unit_test(one_clean_sample_between_dirty_ones_settles_nothing),
		cmocka_unit_test(only_time_that_the_workload_could_use_counts),
		cmocka_unit_test(endless_starvation_ends),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

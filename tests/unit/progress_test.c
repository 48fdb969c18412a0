#include "base/clock.h"
#include "core/progress.h"
#include "testing.h"

struct timeline {
	struct progress progress;
	uint64_t now;
};

/* It sleeps, and then is busy. Of that, `work_ms` came in long bursts. */
static bool pass(struct timeline *line, uint64_t idle_ms, uint64_t busy_ms, uint64_t work_ms)
{
	struct interval interval = { .from = line->now,
				     .to = line->now + (idle_ms + busy_ms) * MILLISECOND,
				     .idle_ns = idle_ms * MILLISECOND,
				     .busy_ns = busy_ms * MILLISECOND,
				     .work_ns = work_ms * MILLISECOND,
				     .watched = true };

	line->now = interval.to;
	return progress_update(&line->progress, &interval, 0);
}

static void short_tries_add_up_to_no_progress(void **state)
{
	struct timeline line = {};

	(void)state;
	for (int i = 0; i < 1000; i++)
		assert_false(pass(&line, 200, 80, 0));
	assert_int_equal(line.progress.certain_ns, 200 * SECOND);
}

static void work_after_a_long_sleep_is_soon_progress(void **state)
{
	struct timeline line = {};
	int rounds = 1;

	(void)state;
	assert_false(pass(&line, 100000, 0, 0));
	while (!pass(&line, 90, 10, 10))
		assert_in_range(++rounds, 2, 15);
	assert_int_equal(line.progress.certain_ns, 0);
	assert_false(pass(&line, 100000, 400, 0));
	assert_false(pass(&line, 0, 400, 0));
	assert_true(pass(&line, 0, 400, 0));
}

static void what_nobody_watched_is_never_certain(void **state)
{
	struct progress progress = {};
	struct interval interval = { .to = SECOND, .idle_ns = SECOND - 1000, .busy_ns = 1000 };

	(void)state;
	assert_false(progress_update(&progress, &interval, 0));
	assert_int_equal(progress.certain_ns, 0);
	assert_int_equal(progress.longest_ns, SECOND - 1000);
}

/* Output comes at random times, and the books are read at others. */
static void no_stretch_is_longer_or_the_record_shorter_than_the_truth(void **state)
{
	unsigned seed = 1;

	(void)state;
	for (int round = 0; round < 200; round++) {
		struct progress progress = {};
		uint64_t now = 0, last = 0, next = 1 + rand_r(&seed) % 5000, longest = 0;

		for (int reading = 0; reading < 200; reading++) {
			uint64_t from = now;

			for (now += 1 + rand_r(&seed) % 100; next <= now;
			     next += 1 + rand_r(&seed) % 5000) {
				longest = next - last > longest ? next - last : longest;
				last = next;
			}
			progress_update(&progress,
					&(struct interval){ from, now, now - from,
							    .transfer_at = last, .watched = true },
					0);
			assert_int_equal(progress.certain_ns, now - last);
		}
		longest = now - last > longest ? now - last : longest;
		assert_in_range(progress.longest_ns, longest, longest + 100);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(short_tries_add_up_to_no_progress),
		cmocka_unit_test(work_after_a_long_sleep_is_soon_progress),
		cmocka_unit_test(what_nobody_watched_is_never_certain),
		cmocka_unit_test(no_stretch_is_longer_or_the_record_shorter_than_the_truth),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

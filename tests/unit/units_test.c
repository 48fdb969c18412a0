#include "testing.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/units.h"

struct reading {
	const char *text;
	uint64_t value;
};

static void expect_readings(int (*parse)(const char *, uint64_t *), const struct reading *rows)
{
	for (uint64_t value; rows->text; rows++) {
		assert_that(!parse(rows->text, &value), "%s\n", failure());
		assert_int_equal(value, rows->value);
	}
}

TEST(durations_are_read_as_typed)
{
	expect_readings(parse_duration, (struct reading[]){ { "300ms", 300 * MILLISECOND },
							    { "1.5s", 1500 * MILLISECOND },
							    { "1h30m", 5400 * SECOND },
							    { " 1 h 30 MIN ", 5400 * SECOND },
							    { "90", 90 * SECOND },
							    { ".1", 100 * MILLISECOND },
							    { "5\u00b5s", 5000 },
							    { "0.0000000015", 2 },
							    { "0", 0 },
							    { 0 } });
}

TEST(sizes_are_powers_of_1024)
{
	expect_readings(parse_size, (struct reading[]){ { "512K", 512 << 10 },
							{ "1.5G", 3U << 29 },
							{ "2GiB", 2U << 30 },
							{ "2 gb", 2U << 30 },
							{ "4096", 4096 },
							{ 0 } });
}

TEST(junk_is_refused_with_its_cause)
{
	static const char *const rows[][2] = {
		{ "", "empty" },
		{ "-1s", "negative" },
		{ "1,5s", "comma" },
		{ "1e3", "unknown" },
		{ "0x10", "unknown" },
		{ "nan", "number" },
		{ "1h30", "missing" },
		{ "1s1h", "large to small" },
		{ "1s1s", "large to small" },
		{ "1.s", "missing" },
		{ "999999d", "too large" },
		{ "340282366920938463463374607431768211457ns", "too large" },
	};
	uint64_t value = 7;
	double factor;

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		assert_refused(parse_duration(rows[i][0], &value), rows[i][1]);
	assert_refused(parse_size("1G512M", &value), "follows");
	assert_refused(parse_size("16777216T", &value), "too large");
	assert_refused(parse_count("1.0", 10, &value), "digits only");
	assert_refused(parse_count("11", 10, &value), "the most is 10");
	assert_refused(parse_count("18446744073709551617", UINT64_MAX, &value), "too large");
	assert_refused(parse_factor("1000001", &factor), "too large");
	assert_int_equal(value, 7);
}

TEST(the_terms_of_a_duration_add_up_exactly)
{
	unsigned seed = 1;

	for (int round = 0; round < 5000; round++) {
		uint64_t hours = rand_r(&seed) % 1000, minutes = rand_r(&seed) % 100;
		uint64_t ns = rand_r(&seed) * 29ULL, value;
		auto_free char *text =
			format_string("%" PRIu64 "h%" PRIu64 "m%" PRIu64 ".%09llus", hours, minutes,
				      (uint64_t)(ns / SECOND), ns % SECOND);

		assert_int_equal(parse_duration(text, &value), 0);
		assert_int_equal(value, (hours * 60 + minutes) * 60 * SECOND + ns);
	}
}

static void expect_read_back(int (*parse)(const char *, uint64_t *), const char *text,
			     uint64_t value, uint64_t parts)
{
	uint64_t read;

	assert_that(!parse(text, &read), "%s\n", failure());
	assert_in_range(read, value - value / parts, value + value / parts);
}

TEST(what_is_printed_reads_back_within_its_rounding)
{
	unsigned seed = 2;

	for (int round = 0; round < 20000; round++) {
		uint64_t bits = (uint64_t)rand_r(&seed) << 18 ^ rand_r(&seed);
		uint64_t value = bits >> rand_r(&seed) % 49;

		expect_read_back(parse_duration, format_duration(value).text, value, 100);
		expect_read_back(parse_size, format_size(value).text, value, 20);
	}
}

TEST(rounding_moves_to_the_next_unit)
{
	assert_string_equal(format_duration(999999).text, "1.00 ms");
	assert_string_equal(format_duration(60 * SECOND - 1).text, "1m00s");
	assert_string_equal(format_duration(3600 * SECOND - 1).text, "1h00m");
	assert_string_equal(format_size(12288).text, "12 KiB");
	assert_string_equal(format_size((1 << 20) - 1).text, "1.0 MiB");
	assert_string_equal(format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_are_read_as_typed),
		cmocka_unit_test(sizes_are_powers_of_1024),
		cmocka_unit_test(junk_is_refused_with_its_cause),
		cmocka_unit_test(the_terms_of_a_duration_add_up_exactly),
		cmocka_unit_test(what_is_printed_reads_back_within_its_rounding),
		cmocka_unit_test(rounding_moves_to_the_next_unit),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

#include "testing.h"

#include <math.h>

#include "compare/comparison.h"
#include "compare/statistics.h"
#include "compare/suggest.h"
#include "view/fields.h"

#define assert_near(value, wanted, error)                                                   \
	assert_that(fabs((value) - (wanted)) <= (error), "%g is not %g\n", (double)(value), \
		    (double)(wanted))

constexpr size_t TESTS = 300;
constexpr size_t PLANTED = 7;
constexpr double MS = 1e6;

static double normal(void)
{
	return sqrt(-2 * log(1 - drand48())) * cos(2 * M_PI * drand48());
}

TEST(student_quantiles_are_those_of_the_tables)
{
	assert_near(student_quantile(1, 0.025), 12.706, 0.001);
	assert_near(student_quantile(2, 0.005), 9.925, 0.001);
	assert_near(student_quantile(3, 0.05), 2.353, 0.001);
	assert_near(student_quantile(4, 0.0005), 8.610, 0.001);
	assert_near(student_quantile(13, 0.001), 3.852, 0.001);
	assert_near(student_quantile(100, 0.025), 1.984, 0.001);
}

TEST(medians_and_variances)
{
	assert_near(median((double[]){ 9, 1, 4 }, 3), 4, 0);
	assert_near(median((double[]){ 9, 1, 4, 2 }, 4), 3, 0);
	assert_near(weighted_median((struct weighted[]){ { 3, 5 }, { 1, 1 }, { 2, 3 } }, 3), 3, 0);
	assert_near(weighted_median((struct weighted[]){ { 3, 3 }, { 1, 1 }, { 2, 3 } }, 3), 2, 0);
	assert_near(sample_variance((double[]){ 2, 4, 9 }, 3), 13, 1e-9);
	assert_near(sample_variance((double[]){ 0.1, 0.1, 0.1 }, 3), 0, 0);
}

static size_t column(const char *measure)
{
	return measure_named(measure) - measures;
}

struct scene {
	double pace, noise; /* of the runner, and the deviation of each logarithm */
	double slowed, extra_bytes, extra_procs; /* of the test PLANTED */
};

/* Tests of 0.5 ms to 2 s, of which PLANTED takes 100 ms. */
static void add_run(struct runs *runs, enum side side, struct scene scene)
{
	struct columns spans = runs_span_columns();
	json_auto_t *report = json_object();

	for (size_t i = 0; i < TESTS; i++) {
		auto_free char *name = format_string("%zu", i);
		double cpu = i == PLANTED ? 100 * MS * (1 + scene.slowed)
					  : 0.5 * MS * pow(4000, pow((double)i / TESTS, 2));

		for (size_t each = 0; each < spans.count; each++)
			vec_push(&spans.cells)->number = NAN;

		struct cell *row = &spans.cells.items[i * spans.count];

		row[MEASURE_COUNT].text = string_pool_add(&spans.texts, name);
		row[MEASURE_COUNT + 1].text = "ok";
		row[column("cpu")].number = cpu * scene.pace * exp(scene.noise * normal());
		row[column("memory")].number = drand48() * 1e6 + (i == PLANTED) * scene.extra_bytes;
		row[column("procs")].number = (double)(i % 3) + (i == PLANTED) * scene.extra_procs;
	}
	runs_add(runs, side, report, &spans);
	columns_free(&spans);
}

struct found {
	int planted, others;
};

/* Over many comparisons with five base runs on runners of different paces. */
static struct found trials(int count, struct scene scene)
{
	struct found found = {};

	for (int trial = 0; trial < count; trial++) {
		struct runs runs = {};
		bool other = false;

		for (int i = 0; i < 5; i++)
			add_run(&runs, SIDE_BASE,
				(struct scene){ 0.8 + 0.4 * drand48(), .noise = scene.noise });
		add_run(&runs, SIDE_NEW, scene);

		struct comparison comparison = compare_runs(&runs, (struct comparison_setup){});

		assert_int_equal(comparison.compared[SUBJECT_TEST], TESTS);
		vec_foreach(it, &comparison.increases) {
			found.planted += !strcmp(it->subject->name, "7");
			other |= strcmp(it->subject->name, "7") != 0;
		}
		found.others += other;
		comparison_free(&comparison);
		runs_free(&runs);
	}
	return found;
}

TEST(unchanged_code_passes_on_any_runner_however_noisy)
{
	int alarms = 0;

	srand48(1);
	for (int i = 0; i < 100; i++) {
		struct found found = trials(
			1, (struct scene){ 0.5 + 2.5 * drand48(), .noise = 0.3 * drand48() });

		alarms += found.planted || found.others;
	}
	assert_in_range(alarms, 0, 1);
}

TEST(one_heavier_test_is_named_also_on_a_slower_runner)
{
	const struct scene scenes[] = { { 2, 0.04, .slowed = 0.5 },
					{ 1, 0.04, .extra_bytes = 20 << 20 },
					{ 1, 0.04, .extra_procs = 1 } };

	srand48(2);
	for (size_t i = 0; i < ARRAY_SIZE(scenes); i++) {
		struct found found = trials(20, scenes[i]);

		assert_in_range(found.planted, 19, 20);
		assert_int_equal(found.others, 0);
	}
}

/* One test, one command and the total, each with 1 s of work and this much more CPU time. */
static void add_thrashing_run(struct runs *runs, enum side side, double more, double reclaim)
{
	struct columns spans = runs_span_columns();
	json_int_t cpu = llround(1000 * MS + more), with_sleep = llround(3 * reclaim);
	json_auto_t *report =
		json_pack("{sI sI s{sI} s[{ss sI s{sI}}]}", "cpu_ns", cpu, "reclaim_cpu_ns",
			  llround(reclaim), "counters", "reclaim_ns", with_sleep, "commands",
			  "comm", "app", "cpu_ns", cpu, "counters", "reclaim_ns", with_sleep);

	for (size_t i = 0; i < spans.count; i++)
		vec_push(&spans.cells)->number =
			!strcmp(spans.paths[i], "reclaim_cpu_ns") ? reclaim : NAN;
	spans.cells.items[column("cpu")].number = (double)cpu;
	spans.cells.items[MEASURE_COUNT].text = "test";
	spans.cells.items[MEASURE_COUNT + 1].text = "ok";
	runs_add(runs, side, report, &spans);
	columns_free(&spans);
}

static size_t failures_after(double more, double reclaim)
{
	struct runs runs = {};
	size_t failures = 0;

	for (int i = 0; i < 3; i++)
		add_thrashing_run(&runs, SIDE_BASE, 0, 0);
	add_thrashing_run(&runs, SIDE_NEW, more, reclaim);

	struct comparison comparison = compare_runs(&runs, (struct comparison_setup){});

	vec_foreach(it, &comparison.increases)
		failures += it->fails;
	comparison_free(&comparison);
	runs_free(&runs);
	return failures;
}

TEST(cpu_time_in_reclaim_makes_nothing_heavier_and_hides_nothing)
{
	assert_int_equal(failures_after(3000 * MS, 3000 * MS), 0);
	assert_int_equal(failures_after(3000 * MS, 2000 * MS), 3);
}

static struct noise noise_with(const char *measure, double latest, double values[5])
{
	struct noise noise = noise_of(measure_named(measure), values, 5);

	noise.latest = latest;
	return noise;
}

static size_t count_heavier(const char *measure, struct noise *subjects, size_t count)
{
	size_t heavier = 0;

	noise_judge(measure_named(measure), subjects, count);
	for (size_t i = 0; i < count; i++)
		heavier += subjects[i].heavier;
	return heavier;
}

TEST(a_count_that_lands_on_another_test_each_time_is_noise)
{
	struct noise steady[] = { noise_with("threads", 1, (double[5]){}),
				  noise_with("threads", 0, (double[5]){}) };
	struct noise moving[] = { noise_with("threads", 1, (double[5]){}),
				  noise_with("threads", 0, (double[5]){ 1 }) };

	assert_int_equal(count_heavier("threads", steady, 2), 1);
	assert_int_equal(count_heavier("threads", moving, 2), 0);
}

TEST(more_subjects_raise_the_limit)
{
	static struct noise subjects[1000];
	double limit = 0;

	for (size_t count = 10; count <= ARRAY_SIZE(subjects); count *= 10) {
		for (size_t i = 0; i < count; i++)
			subjects[i] =
				noise_with("cpu", 1e12, (double[]){ 9e8, 1e9, 1e9, 11e8, 11e8 });
		assert_int_equal(count_heavier("cpu", subjects, count), count);
		assert_true(subjects[0].limit > limit);
		limit = subjects[0].limit;
	}
}

TEST(what_a_base_run_has_reached_is_never_heavier)
{
	srand48(3);
	for (int round = 0; round < 2000; round++) {
		const char *name = measures[lrand48() % MEASURE_COUNT].name;
		double values[5], scale = pow(10, 12 * drand48());

		for (size_t i = 0; i < ARRAY_SIZE(values); i++)
			values[i] = floor(scale * pow(drand48(), 4));

		struct noise noise = noise_with(name, values[lrand48() % 5], values);

		assert_int_equal(count_heavier(name, &noise, 1), 0);
		assert_true(isfinite(noise.limit) && noise.limit >= noise.high);
	}
}

TEST(a_suggested_budget_has_its_headroom_and_little_more)
{
	srand48(4);
	for (int round = 0; round < 1000; round++) {
		struct suggestion suggestion = { .headroom = 1 + 4 * drand48() };
		double most = 0;

		for (int run = 0; run < 3; run++) {
			double cpu = floor(pow(10, 6 + 9 * drand48()));
			json_auto_t *report =
				json_pack("{sf s{si}}", "cpu_ns", 4 * cpu, "budget", "scale", 4);

			suggestion_add(&suggestion, report);
			most = fmax(most, cpu);
		}

		double limit = suggestion_limit(&suggestion, BUDGET_CPU);

		assert_true(limit >= most * suggestion.headroom && limit >= most + 1e9);
		assert_true(limit <= 1.1 * most * suggestion.headroom + 2e9);
		assert_near(suggestion_limit(&suggestion, BUDGET_FDS), 0, 0);
	}
}

static json_t *random_json(int depth)
{
	static const char *const keys[] = { "a", "b", "ab" };
	long kind = lrand48() % (depth ? 8 : 4);
	json_t *json = kind == 0   ? json_integer(lrand48() - 1000)
		       : kind == 1 ? json_string("]\"}é")
		       : kind == 2 ? json_null()
		       : kind == 3 ? json_real(0.5)
		       : kind == 4 ? json_array()
				   : json_object();

	for (long i = kind >= 4 ? lrand48() % 5 : 0; i--;)
		if (kind == 4)
			json_array_append_new(json, random_json(depth - 1));
		else
			json_object_set_new(json, keys[lrand48() % 3], random_json(depth - 1));
	return json;
}

static void expect_cell(const struct cell *cell, const json_t *value)
{
	assert_true(json_is_number(value) ? cell->number == json_number_value(value)
					  : isnan(cell->number));
	assert_string_equal(cell->text ?: "", json_string_value(value) ?: "");
}

TEST(columns_are_what_jansson_reads)
{
	struct columns columns = { .paths = { "a", "a.b", nullptr, "ab.a" }, .count = 4 };
	json_auto_t *rows = json_array();
	const json_t *row;
	size_t i;

	srand48(5);
	for (i = 0; i < 3000; i++)
		json_array_append_new(rows, json_pack("{so so}", i % 2 ? "a" : "b", random_json(3),
						      "ab", random_json(3)));

	auto_free char *list = json_dumps(rows, JSON_ENSURE_ASCII),
		       *text = format_string("%s,", list);
	auto_fclose FILE *in = fmemopen(text + 1, strlen(text + 1), "r");

	assert_true(columns_read(&columns, in));
	assert_int_equal(getc(in), ',');
	assert_int_equal(columns.cells.count, 4 * json_array_size(rows));
	json_array_foreach(rows, i, row) {
		expect_cell(&columns.cells.items[4 * i], field(row, "a"));
		expect_cell(&columns.cells.items[4 * i + 1], field(field(row, "a"), "b"));
		expect_cell(&columns.cells.items[4 * i + 2], nullptr);
		expect_cell(&columns.cells.items[4 * i + 3], field(field(row, "ab"), "a"));
	}
	columns_free(&columns);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(student_quantiles_are_those_of_the_tables),
		cmocka_unit_test(medians_and_variances),
		cmocka_unit_test(unchanged_code_passes_on_any_runner_however_noisy),
		cmocka_unit_test(one_heavier_test_is_named_also_on_a_slower_runner),
		cmocka_unit_test(a_count_that_lands_on_another_test_each_time_is_noise),
		cmocka_unit_test(cpu_time_in_reclaim_makes_nothing_heavier_and_hides_nothing),
		cmocka_unit_test(more_subjects_raise_the_limit),
		cmocka_unit_test(what_a_base_run_has_reached_is_never_heavier),
		cmocka_unit_test(a_suggested_budget_has_its_headroom_and_little_more),
		cmocka_unit_test(columns_are_what_jansson_reads),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

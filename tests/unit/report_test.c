/* Large reports: their JSON, their totals when a list is cut, and reading them row by row. */
#include "view/census.h"
#include "views.h"

#include "report/json.h"
#include "symbols/stack.h"
#include "view/load.h"

#define PLACES 4

static void add_leaks(struct report *report, int count)
{
	struct stack *stacks[PLACES];

	report->leaks = leaks_new(LEAK_FDS | LEAK_PROCS);
	for (int i = 0; i < PLACES; i++) {
		stacks[i] = stack_new(i + 1);
		*vec_push(&stacks[i]->frames) = (struct frame){ .function = must(strdup("make")),
								.file = must(strdup("/a.c")),
								.line = i + 1 };
		stacks[i]->named = true;
	}
	for (int i = 0; i < count; i++)
		leaks_add(report->leaks, &(struct resource){ .kind = RESOURCE_FD,
							     .pid = 7,
							     .number = i + 3,
							     .type = "file",
							     .comm = "app",
							     .path = "/d\303\251j\377",
							     .stack = stacks[i % PLACES] });
	for (int i = 0; i < PLACES; i++)
		stack_put(stacks[i]);
}

/* The last of every thousand spans fails. */
static struct report *large_report(int leaks, int spans)
{
	struct report *report = report_new("run", "large", PARTS_WHOLE);

	report->diagnosis->budget.scale = 1;
	add_leaks(report, leaks);
	for (int i = 1; i <= spans; i++)
		*vec_push(&report->spans) =
			(struct span_record){ .name = text_copy("test"),
					      .id = i,
					      .start_ns = i,
					      .window_ns = 1,
					      .command_exit = -1,
					      .verdict = i % 1000 ? VERDICT_OK : VERDICT_FAILED };
	report_finish(report);
	return report;
}

static void every_view_is_the_same_from_records_a_file_and_a_tree(void **state)
{
	static view_fn *const views[] = { json_print, view_text,  view_junit,
					  view_html,  view_trace, view_markdown };
	auto_report struct report *report = large_report(1000, 1001);
	json_auto_t *live = report_json(report);
	auto_free char *text = view_render(json_print, live);
	json_auto_t *tree = json_loads(text, 0, nullptr);
	auto_saved struct saved_report saved = {};

	(void)state;
	assert_int_equal(report_parse(text, &saved), 0);
	assert_int_equal(saved.judgement.verdict, VERDICT_LEAK);
	assert_int_equal(saved.judgement.exit_status, EXIT_CHECK_FAILED);
	assert_int_equal(json_array_size(field(tree, "spans")), 1001);
	assert_int_equal(json_array_size(field(field(tree, "leaks"), "fds")), 1000);
	assert_false(json_is_array(field(saved.json, "spans")));
	assert_null(strstr(text, "omitted"));
	for (size_t i = 0; i < ARRAY_SIZE(views); i++) {
		auto_free char *expected = view_render(views[i], tree);
		auto_free char *from_records = view_render(views[i], live);
		auto_free char *from_file = view_render(views[i], saved.json);

		assert_string_equal(from_records, expected);
		assert_string_equal(from_file, expected);
		if (views[i] == view_text)
			assert_int_equal(occurrences(expected, "250 fds (file) leaked by app"),
					 PLACES);
		if (views[i] == view_junit)
			assert_has(expected, "name=\"test (instance 1001)\"");
	}
}

static void a_cut_report_has_true_totals_and_keeps_the_failed_spans(void **state)
{
	auto_report struct report *report = large_report(20000, 3000);

	(void)state;
	report->omitted_spans[0] = 5;
	for (size_t most = 20000; most < 1000000; most *= 4) {
		auto_free char *text = report_text(report, most);
		json_auto_t *cut = json_loads(text, 0, nullptr);
		auto_free char *summary = view_render(view_text, cut);
		json_auto_t *census = census_new(2);
		const json_t *leaks = field(cut, "leaks");

		assert_in_range(strlen(text), most / 3, most);
		assert_int_equal(json_array_size(field(leaks, "fds")) +
					 number(field(leaks, "omitted"), "fds"),
				 20000);
		assert_int_equal(census_add(census, cut, "cut.json"), 0);
		assert_int_equal(census_status(census), -ENODATA);
		assert_has(failure(), "'cut.json' is incomplete");
		assert_has(summary, "20,000 found");
		assert_has(summary, "3,002 ok, 3 failed");
		assert_has(summary, "that the report has no room to list");
		assert_int_equal(occurrences(summary, "Span test: failed"), 3);
	}
}

static void a_report_that_fits_is_sent_whole(void **state)
{
	auto_report struct report *report = large_report(100, 300);
	json_auto_t *json = report_json(report);
	auto_free char *whole = view_render(json_print_compact, json);
	auto_free char *sent = report_text(report, strlen(whole));

	(void)state;
	assert_string_equal(sent, whole);
}

static void a_damaged_file_is_read_as_jansson_reads_it(void **state)
{
	static const char sound[] = "{\"schema\": 1, \"spans\": [{\"a\": 1}, 22 , [], \"s\"],\n"
				    "\"leaks\": {\"fds\": [ ], \"maps\": [true,{}], \"n\": 5}}\n";
	static const char pieces[] = "{}[],:\" 1\n";
	int refused = 0;

	(void)state;
	for (int seed = 0; seed < 5000; seed++) {
		auto_free char *text = must(strdup(sound));
		auto_saved struct saved_report saved = {};

		srandom(seed);
		for (int changes = 1 + seed % 2; changes; changes--)
			text[random() % strlen(sound)] = pieces[random() % sizeof(pieces)];

		json_auto_t *tree = json_loads(text, JSON_DECODE_ANY, nullptr);
		int error = report_parse(text, &saved);

		if (!error != !!tree)
			print_error("seed %d: %s: %s\n", seed, text,
				    error ? failure() : "accepted");
		assert_int_equal(!error, !!tree);
		refused += !!error;
		if (error)
			continue;

		auto_free char *expected = view_render(json_print, tree);
		auto_free char *read = view_render(json_print, saved.json);

		assert_string_equal(read, expected);
	}
	assert_in_range(refused, 1000, 4900);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_view_is_the_same_from_records_a_file_and_a_tree),
		cmocka_unit_test(a_cut_report_has_true_totals_and_keeps_the_failed_spans),
		cmocka_unit_test(a_report_that_fits_is_sent_whole),
		cmocka_unit_test(a_damaged_file_is_read_as_jansson_reads_it),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

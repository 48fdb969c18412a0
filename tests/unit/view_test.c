#include "views.h"

#include "base/text.h"
#include "view/timeline.h"
#include "view/census.h"

static char *text_of(const char *source)
{
	json_auto_t *report = parse(source);

	return view_render(view_text, report);
}

static void a_clean_run_is_a_few_lines(void **state)
{
	auto_free char *text = text_of(
		"{'verdict': 'ok', 'name': 'true', 'wall_ns': 2e6, 'cpu_ns': 1e6, 'wait_ns': 1e6,"
		" 'wall_split': {'running_ns': 1e6, 'waiting_ns': 1e6}, 'procs': {'peak': 1},"
		" 'fds': null, 'processes': [{'pid': 1}, {'pid': 2}], 'budget': {'scale': 1}}");

	(void)state;
	assert_string_equal(text, "bursar: ok: true\n"
				  "  wall    2.00 ms: 1.00 ms running, 1.00 ms waiting for a CPU\n"
				  "  CPU     1.00 ms used, 1.00 ms waited\n"
				  "  peak    1 process\n");
}

static void the_summary_tells_every_part(void **state)
{
	static const char *const parts[] = {
		"bursar: over its wall budget: make check\n",
		"the limit is 5.25 s (--wall)",
		"by tests (pid 101)\n      at read (libc.so.6+0x1000)\n",
		"and 1 thread like it: sleeping, waits on unix /run/db.sock",
		"the other end is postgres (pid 77)",
		"1 fd (file) leaked by tests (pid 101), origin unknown",
		"1 process (zombie) leaked by tests",
		"1 MiB of /dev/shm/ring",
		"Gauge goroutines grew from 2 to 9",
		"Not measured: the memory of pid 103",
		"worker (pid 103): killed",
		"sccache (pid 102): comm=sccache",
		"scaled by 2.5: tests uses AddressSanitizer",
		"Span refund: leaks found\n    1 fd (socket)",
	};
	json_auto_t *report = full_report();
	auto_free char *text = view_render(view_text, report);

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		assert_has(text, parts[i]);
	assert_has(text, "Starved, not slow: of 5.3 s, 0.4 s ran and 4.8 s waited for a CPU; "
			 "93% of that went to ffmpeg in /ci/job-41.");
	assert_true(strstr(text, "5 fds (pipe)") < strstr(text, "\n  1 fd (socket)"));
}

static void a_wait_is_put_on_its_cause(void **state)
{
	auto_free char *own =
		text_of("{'wall_ns': 1e9, 'cpu_ns': 2e9, 'wait_ns': 30e9,"
			" 'wall_split': {'running_ns': 1e9}, 'starvation': {'self_ns': 29.7e9,"
			" 'culprits': [{'comm': 'sshd', 'ns': 0.3e9}]}}");
	auto_free char *quota = text_of(
		"{'wall_ns': 2e9, 'wait_ns': 1.6e9, 'wall_split': {'running_ns': 4e8, "
		"'waiting_ns': "
		"1.6e9}, 'starvation': {'throttled_ns': 1.6e9, 'throttled_by': '/ci', 'steal_ns': "
		"1e9}}");

	(void)state;
	assert_has(own, "More threads than CPUs");
	assert_has(own, "99% of that went to its own threads.");
	assert_null(strstr(own, "sshd"));
	assert_has(quota, "100% of that went to throttling by the CPU quota of /ci.");
	assert_has(quota, "The hypervisor took 1.00 s");
}

static void the_table_follows_the_budget(void **state)
{
	auto_free char *text = text_of(
		"{'budget': {'exceeded': 'fds'}, 'processes': [{'pid': 1}, {'pid': 2}, {'pid': 3},"
		" {'pid': 4}, {'pid': 5, 'comm': 'fifth'}, {'pid': 6, 'fds': 9, 'comm': "
		"'hoarder'}]}");

	(void)state;
	assert_has(text, "hoarder");
	assert_null(strstr(text, "fifth"));
}

static void a_program_run_through_a_link_has_both_its_names(void **state)
{
	json_auto_t *report = leaky_report(1, 1);
	json_t *leak = json_array_get(json_object_get(json_object_get(report, "leaks"), "fds"), 0);

	json_object_set_new(leak, "comm", json_string("redis-server"));
	json_object_set_new(leak, "exe", json_string("/usr/bin/redis-check-rdb"));

	auto_free char *text = view_render(view_text, report);

	(void)state;
	assert_has(text, "leaked by redis-server (redis-check-rdb, pid 7)");
}

static void leaks_from_one_line_are_one_entry(void **state)
{
	json_auto_t *one = leaky_report(1000, 1), *many = leaky_report(1000, 500);
	auto_free char *grouped = view_render(view_text, one);
	auto_free char *bounded = view_render(view_text, many);

	(void)state;
	assert_has(grouped, "1,000 fds (pipe) leaked by app (pid 7)");
	assert_int_equal(occurrences(grouped, "a.c:1"), 1);
	assert_int_equal(occurrences(bounded, "2 fds (pipe)"), 20);
	assert_has(bounded, "And 960 fds from 480 more places");
}

static void a_recorded_breach_fails_no_test_case(void **state)
{
	json_auto_t *report = parse("{'verdict': 'over_budget', 'exit_status': 0,"
				    " 'budget': {'exceeded': 'cpu', 'enforce': 'report'}}");
	auto_free char *xml = view_render(view_junit, report);

	(void)state;
	assert_has(xml, "failures=\"0\"");
	assert_has(xml, "nothing was signalled");
}

static void annotate(FILE *out, const json_t *report)
{
	view_annotations(out, report, "/srv/shop/");
}

static void annotations_point_into_the_workspace(void **state)
{
	json_auto_t *report = full_report();
	json_auto_t *odd = parse(
		"{'verdict': 'leak', 'leaks': {'fds': [{'path': '%0A\\n::stop', 'stack': ["
		"{'file': '/srv/shop2/a.c', 'line': 1}, {'file': '/srv/shop/../b.c', 'line': 2},"
		"{'file': './io/open.c', 'line': 3}, {'file': '/srv/shop/c,d::e.c', 'line': "
		"4}]}]}}");
	auto_free char *text = view_render(annotate, report);
	auto_free char *odd_text = view_render(annotate, odd);

	(void)state;
	assert_has(text, "\n::error file=src/pool.c,line=41,title=bursar::5 fds (pipe) leaked");
	assert_has(text, "\n::error file=src/db.c,line=77,title=bursar%3A refund::1 fd");
	assert_has(text, "\n::notice title=bursar::Starved");
	assert_has(odd_text, "::error file=c%2Cd%3A%3Ae.c,line=4,");
	assert_has(odd_text, "%250A\\x0a::stop");
	assert_int_equal(occurrences(odd_text, "\n"), 1);
}

static json_t *random_value(void)
{
	json_auto_t *values = parse(
		"[null, true, 0, 1, -1, 0.5, 1e300, -1e300, 9223372036854775807, "
		"-9223372036854775808,"
		" '', 'main', '\\u001b[2J\\r\\n\\u009b\\u202e\\u007f\\u00e9\\\\ <script>', [], {},"
		" [null, 3, 'x', {}], {'pid': 101, 'ppid': 101}]");

	return json_deep_copy(json_array_get(values, random() % json_array_size(values)));
}

static void damage(json_t *value, int one_in)
{
	const char *key;
	json_t *member;
	size_t i;

	json_object_foreach(value, key, member)
		if (random() % one_in)
			damage(member, one_in);
		else
			json_object_set_new(value, key, random_value());
	json_array_foreach(value, i, member)
		if (random() % one_in)
			damage(member, one_in);
		else
			json_array_set_new(value, i, random_value());
}

static void assert_is_text(char *text)
{
	for (char *newline = text; (newline = strchr(newline, '\n'));)
		*newline = ' ';

	auto_free char *clean = text_clean(text, strlen(text));

	assert_string_equal(text, clean);
}

static void take_census(FILE *out, const json_t *report)
{
	json_auto_t *census = census_new(3);

	census_add(census, report, "a\n.json");
	census_sort(census);
	view_census(out, census);
}

static void any_damage_leaves_every_view_sound(void **state)
{
	static view_fn *const views[] = { view_text, view_problems, view_junit, view_markdown,
					  view_html, view_trace,    annotate,	take_census };

	(void)state;
	for (int seed = 0; seed < 200; seed++) {
		json_auto_t *report = full_report();

		srandom(seed);
		damage(report, 3 + seed % 20);
		for (size_t i = 0; i < ARRAY_SIZE(views); i++) {
			auto_free char *text = view_render(views[i], report);

			assert_is_text(text);
			if (views[i] == view_html || views[i] == view_junit)
				assert_null(strstr(text, "<script"));
		}

		auto_free char *json = view_render(json_print, report);
		json_auto_t *again = json_loads(json, 0, nullptr);

		assert_true(json_equal(report, again));
		assert_is_text(json);
	}
}

static void a_long_wait_is_drawn_where_it_was(void **state)
{
	json_auto_t *report =
		json_pack("{s{si} s{s[iiii] s[iiii]}}", "threads", "peak", 1, "timeline", "t_ns",
			  10, 20, 30, 40, "wait_ns", 0, 0, 25, 25);
	struct steps steps = steps_of(report, &all_series[1]);
	const float expected[] = { 0.5F, 1, 1, 0 };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		assert_float_equal(steps.list.items[i].value, expected[i], 1e-6);
	vec_free(&steps.list);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_clean_run_is_a_few_lines),
		cmocka_unit_test(the_summary_tells_every_part),
		cmocka_unit_test(a_wait_is_put_on_its_cause),
		cmocka_unit_test(a_long_wait_is_drawn_where_it_was),
		cmocka_unit_test(the_table_follows_the_budget),
		cmocka_unit_test(a_program_run_through_a_link_has_both_its_names),
		cmocka_unit_test(leaks_from_one_line_are_one_entry),
		cmocka_unit_test(a_recorded_breach_fails_no_test_case),
		cmocka_unit_test(annotations_point_into_the_workspace),
		cmocka_unit_test(any_damage_leaves_every_view_sound),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

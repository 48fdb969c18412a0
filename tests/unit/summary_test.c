/* What the views lead with, and what they fold into counts. */
#include "views.h"

static char *render(view_fn *view, const char *source)
{
	json_auto_t *report = parse(source);

	return view_render(view, report);
}

#define assert_in_order(text, ...) in_order(text, (const char *[]){ __VA_ARGS__, nullptr })

static void in_order(const char *text, const char *const *parts)
{
	for (const char *rest = text; *parts; parts++) {
		assert_has(rest, *parts);
		assert_ptr_equal(strstr(rest, *parts), strstr(text, *parts));
		rest = strstr(rest, *parts);
	}
}

#define SCRIPT(function, file, line) \
	"{'kind': 'script', 'function': '" function "', 'file': '" file "', 'line': " #line "}"
#define EVAL(offset) "{'kind': 'interpreter', 'module': 'python3', 'offset': " #offset "}"
#define LIB "/usr/lib/python3.11/"

// clang-format off
static void a_scripts_stack_is_folded_around_its_own_lines(void **state)
{
	auto_free char *text = render(view_problems,
		"{'leaks': {'fds': [{'pid': 7, 'comm': 'python3', 'fd': 3, 'path': '/a', 'stack': ["
		"{'kind': 'native', 'function': 'open64', 'module': '/lib/libc.so.6'},"
		"{'kind': 'native', 'function': 'fast_open', 'module': '/x/fast.so'}," EVAL(1) ","
		SCRIPT("connect", LIB "site-packages/db/pool.py", 1) ","
		SCRIPT("inner", LIB "functools.py", 2) ","
		SCRIPT("outer", LIB "contextlib.py", 3) "," EVAL(2) ","
		SCRIPT("helper", "/src/test_a.py", 4) "," EVAL(3) ","
		SCRIPT("test_a", "/src/test_a.py", 5) ","
		SCRIPT("call", LIB "site-packages/_pytest/python.py", 6) ","
		SCRIPT("<module>", "/usr/bin/pytest", 7) "," EVAL(4) "]}]}}");

	(void)state;
	assert_string_equal(text, "1 fd leaked by python3 (pid 7)\n"
				  "  - fd 3: /a\n"
				  "    at fast_open (fast.so+0x0)\n"
				  "    at connect (" LIB "site-packages/db/pool.py:1)\n"
				  "    ... 1 library frame\n"
				  "    at outer (" LIB "contextlib.py:3)\n"
				  "    at helper (/src/test_a.py:4)\n"
				  "    at test_a (/src/test_a.py:5)\n"
				  "    ... 7 runtime or library frames\n");
}

static void one_line_of_a_script_is_one_group(void **state)
{
	auto_free char *text = render(view_problems,
		"{'leaks': {'fds': ["
		"{'stack': [" EVAL(1) "," SCRIPT("f", "/a.py", 4) "," EVAL(5) "]},"
		"{'stack': [" EVAL(2) "," EVAL(3) "," SCRIPT("f", "/a.py", 4) "]},"
		"{'stack': [" EVAL(1) "," SCRIPT("f", "/a.py", 5) "," EVAL(5) "]}]}}");

	(void)state;
	assert_in_order(text, "2 fds leaked", "/a.py:4", "1 fd leaked", "/a.py:5");
}

static void the_tests_thread_leads_a_hang(void **state)
{
	auto_free char *text = render(view_text,
		"{'verdict': 'over_budget', 'wall_ns': 1e9, 'processes': [{'pid': 2, 'comm': 'java'}],"
		" 'hang': {'kind': 'hang', 'polling': {'wakeups': 50}, 'threads': ["
		"{'pid': 1, 'tid': 1, 'comm': 'sh', 'state': 'sleeping', 'waits_on': 'a child'},"
		"{'pid': 2, 'tid': 3, 'comm': 'GC Thread', 'state': 'sleeping', 'polls': true}],"
		" 'runtimes': [{'pid': 2, 'runtime': 'Java 17', 'notes': ['Deadlock: a, b.'], 'threads': ["
		"{'tid': 4, 'role': 'idle', 'name': 'Finalizer'},"
		"{'tid': 5, 'role': 'program', 'name': 'pool', 'doing': 'parks', 'count': 3},"
		"{'tid': 6, 'role': 'test', 'name': 'main', 'doing': 'waits', 'stack': ["
		SCRIPT("jdk.internal.misc.Unsafe.park", "Unsafe.java", 1) ","
		SCRIPT("java.util.Future.get", "Future.java", 2) ","
		SCRIPT("shop.OrdersTest.confirms", "OrdersTest.java", 18) ","
		SCRIPT("org.junit.Runner.run", "Runner.java", 3) "]}]}]}}");

	(void)state;
	assert_string_equal(text,
		"bursar: over budget\n"
		"  Test shop.OrdersTest.confirms was running when the job was killed.\n"
		"  A hang: it was asleep, not short of CPU.\n"
		"  In Java 17 (pid 2): Deadlock: a, b.\n"
		"  Thread \"main\" of java (pid 2): waits\n"
		"      at java.util.Future.get (Future.java:2)\n"
		"      at shop.OrdersTest.confirms (OrdersTest.java:18)\n"
		"      ... 2 runtime or library frames\n"
		"\n"
		"  Thread \"pool\" of java (pid 2) and 2 threads like it: parks\n"
		"  Thread sh (pid 1): sleeping, waits on a child\n"
		"  And 2 idle threads.\n"
		"\n"
		"  wall    1.00 s\n");
}

static void a_parent_comes_after_its_child(void **state)
{
	auto_free char *text = render(view_text,
		"{'processes': [{'pid': 3, 'ppid': 2}], 'hang': {'threads': ["
		"{'pid': 1, 'tid': 1, 'comm': 'make', 'waits_on': 'a child'},"
		"{'pid': 2, 'tid': 2, 'comm': 'runner', 'waits_on': 'poll'},"
		"{'pid': 2, 'tid': 4, 'comm': 'pool', 'waits_on': 'a futex'},"
		"{'pid': 3, 'tid': 3, 'comm': 'client', 'waits_on': 'a timer'}]}}");

	(void)state;
	assert_in_order(text, "Thread client", "Thread make", "Thread runner", "Thread pool");
}

static void starvation_leads_only_when_it_is_the_cause(void **state)
{
#define STARVED "'wall_ns': 2e9, 'wall_split': {'running_ns': 4e8, 'waiting_ns': 1.6e9}"
	const char *crash = "{'verdict': 'failed', 'command_exit': 139, " STARVED "}";
	auto_free char *text = render(view_text, crash), *page = render(view_html, crash);
	auto_free char *late = render(view_text, "{'hang': {'kind': 'starvation'}, " STARVED "}");

	(void)state;
	assert_in_order(text, "failed with status 139", "  wall ", "Starved");
	assert_in_order(late, "Starved", "  wall ");
	*strstr(page, "</header>") = '\0';
	assert_null(strstr(page, "Starved"));
}

static void a_span_that_ended_before_the_kill_was_not_met_by_it(void **state)
{
	auto_free char *text = render(view_text,
		"{'budget': {'exceeded': 'wall', 'at_ns': 50},"
		" 'unmeasured': ['some spans could not be judged'], 'spans': ["
		"{'name': 'early', 'verdict': 'incomplete', 'unfinished': true, 'wall_ns': 9},"
		"{'name': 'late', 'verdict': 'incomplete', 'unfinished': true, 'wall_ns': 60}]}");

	(void)state;
	assert_in_order(text, "Span late was running when the job was killed.",
			"Span early was running when its process ended.", "spans   2 unfinished\n");
	assert_null(strstr(text, "judged"));
}
// clang-format on

static void failures_do_not_crowd_out_a_leak(void **state)
{
	json_auto_t *report = parse("{'verdict': 'failed', 'spans': ["
				    "{'name': 'later', 'verdict': 'ok', 'skipped': true}]}");
	json_t *leaky = leaky_report(1, 1);

	for (int i = 0; i < 300; i++)
		json_array_append_new(field(report, "spans"),
				      parse("{'name': 'wrong', 'verdict': 'failed'}"));
	json_array_append_new(field(report, "spans"), leaky);

	auto_free char *text = view_render(view_text, report);
	auto_free char *markdown = view_render(view_markdown, report);
	auto_free char *page = view_render(view_html, report);
	auto_free char *xml = view_render(view_junit, report);

	(void)state;
	assert_in_order(text, "a.c:1", "Span wrong", "And 296 more",
			"spans   300 failed, 1 leaked, 1 skipped\n");
	assert_in_order(markdown, "a.c:1", "wrong");
	assert_in_order(page, "a.c:1", "wrong", "</header>");
	assert_has(xml, "failures=\"302\" errors=\"0\" skipped=\"1\"");
	assert_int_equal(occurrences(xml, "<skipped"), 1);
}

static void the_page_ranks_spans_by_cpu_and_by_memory(void **state)
{
	auto_free char *page = render(
		view_html, "{'wall_ns': 1e9, 'spans': ["
			   "{'name': 'a.py::busy', 'verdict': 'ok', 'cpu_ns': 9, 'rss_bytes': 1},"
			   "{'name': 'a.py::big', 'verdict': 'ok', 'cpu_ns': 1, 'rss_bytes': 9}]}");

	(void)state;
	assert_has(page, "<div class=label>busy</div>");
	assert_has(page, "Spans by CPU time</h2><table>\n<tr><td>a.py::busy<");
	assert_has(page, "Spans by resident memory</h2><table>\n<tr><td>a.py::big<");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_scripts_stack_is_folded_around_its_own_lines),
		cmocka_unit_test(one_line_of_a_script_is_one_group),
		cmocka_unit_test(the_tests_thread_leads_a_hang),
		cmocka_unit_test(a_parent_comes_after_its_child),
		cmocka_unit_test(starvation_leads_only_when_it_is_the_cause),
		cmocka_unit_test(a_span_that_ended_before_the_kill_was_not_met_by_it),
		cmocka_unit_test(failures_do_not_crowd_out_a_leak),
		cmocka_unit_test(the_page_ranks_spans_by_cpu_and_by_memory),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

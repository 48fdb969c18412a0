/* Keys of leaks, the file of known leaks, and what it passes. */
#include "testing.h"

#include "judge/known.h"
#include "judge/leaks.h"
#include "judge/verdict.h"
#include "report/json.h"
#include "symbols/stack.h"
#include "view/known.h"
#include "view/views.h"

#pragma GCC diagnostic ignored "-Wmissing-field-initializers" /* frames give only what matters */

struct place {
	const char *function, *file;
	uint32_t line;
	enum frame_kind kind;
	const char *module;
};

static char *copy(const char *text)
{
	return text ? must(strdup(text)) : nullptr;
}

static struct stack *stack_of(const struct place *places)
{
	static uint64_t last_id;
	struct stack *stack = stack_new(++last_id);

	for (; places->function; places++)
		*vec_push(&stack->frames) =
			(struct frame){ copy(places->function), copy(places->file),
					copy(places->module), .line = places->line,
					.kind = places->kind };
	stack->named = true;
	return stack;
}

#define STACK(...) stack_of((const struct place[]){ __VA_ARGS__, {} })

/* Takes the stack. */
static void assert_key(struct resource leak, const char *expected)
{
	struct leak_groups groups = {};

	leak_groups_add(&groups, &leak);
	assert_string_equal(groups.list.items->key, expected);
	leak_groups_free(&groups);
	stack_put(leak.stack);
}

static void assert_origin(const char *exe, struct stack *stack, const char *expected)
{
	assert_key((struct resource){ .type = "pipe", .exe = exe, .stack = stack }, expected);
}

TEST(an_origin_is_the_innermost_function_of_the_project_or_of_a_package)
{
	assert_origin("/w/app",
		      STACK({ "pipe", "pipe.c", 3, .module = "/lib/libc.so.6" },
			    { "uv_pipe", "unix.c", 9, .module = "/usr/lib/libuv.so.1" },
			    { "db::open(int).cold", "/w/db.cc", 4 },
			    { "db::open(int)", "/w/db.cc", 7 }, { "main", "/w/main.cc", 2 }),
		      "app | pipe | db::open (db.cc) | main (main.cc)");
	assert_origin("/usr/bin/python3.11",
		      STACK({ "Popen", "/usr/lib/python3.11/subprocess.py", 8, FRAME_SCRIPT },
			    { "run", "/v/site-packages/sh/core.py", 5, FRAME_SCRIPT },
			    { "call", "/v/site-packages/sh/api.py", 6, FRAME_SCRIPT },
			    { "test_x", "/w/test_a.py", 2, FRAME_SCRIPT }),
		      "python | pipe | run (core.py) | test_x (test_a.py)");
	assert_origin("/t/deps/io-3f9a0c5e71b2d846",
		      STACK({ "io::start::{{closure}}", "/w/lib.rs", 1 },
			    { "io::hold::h0123456789abcdef", "/w/lib.rs", 2 }),
		      "io-* | pipe | io::start (lib.rs) | io::hold (lib.rs)");
	assert_origin("/tmp/go-build1/b001/x.test", STACK({ "x.(*T).Run.func2.1", "/w/x.go", 1 }),
		      "x.test | pipe | x.(*T).Run (x.go)");
	assert_origin("/w/app", STACK({ "start_log", .module = "/w/app" }),
		      "app | pipe | start_log");
	assert_origin("/opt/node", STACK({ "uv_spawn", "process.c", 7, .module = "/opt/node" }),
		      "node | pipe");
}

TEST(a_name_leaves_out_what_differs_between_runs)
{
	static const char *const rows[][3] = {
		{ "file", "/w/logs/app.log", "file app.log" },
		{ "file", "/w/app-2027-01-08.log", "file app-*.log" },
		{ "file", "/tmp/cache.qWeRty (deleted)", "file cache.*" },
		{ "file", "/tmp/x/tmpab_cdefg.db", "file *.db" },
		{ "file", "/w/README", "file README" },
		{ "file", "/w/a | b  #[c]", "file a _ b _?c]" },
		{ "directory", "/home/checkout", "directory" },
		{ "pipe", "pipe:[4711]", "pipe" },
		{ "socket", "tcp 127.0.0.1:41234 (listening)", "socket tcp listening" },
		{ "socket", "tcp 127.0.0.1:41234 -> 127.0.0.1:80", "socket tcp" },
		{ "socket", "unix /run/user/7/db.sock", "socket unix db.sock" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		auto_free char *key = format_string("node t1.js | %s", rows[i][2]);

		assert_key((struct resource){ .type = rows[i][0],
					      .exe = "/bin/node",
					      .script = "/w/t1.js",
					      .path = rows[i][1] },
			   key);
	}
	assert_key(
		(struct resource){ RESOURCE_THREAD, .comm = "pool-3-thread-1", .exe = "/j/java" },
		"java | thread pool-*");
	assert_key((struct resource){ RESOURCE_PROC, .type = "zombie", .comm = "sleep",
				      .parent_exe = "/bin/dash" },
		   "dash | process sleep");
}

static struct leaks *leaks_under(const char *text)
{
	struct leaks *leaks = leaks_new(LEAK_ALL);

	if (text)
		assert_that(!known_parse("k", text, &leaks->known_file), "%s\n", failure());
	return leaks;
}

/* Takes the stack. */
static void add(struct leaks *leaks, uint32_t pid, const char *path, struct stack *stack)
{
	leaks_add(leaks, &(struct resource){ .pid = pid,
					     .type = "file",
					     .exe = "/w/app",
					     .path = path,
					     .stack = stack });
	stack_put(stack);
}

static void assert_new(struct leaks *leaks, size_t count, size_t known)
{
	leaks_finish(leaks);
	assert_int_equal(leaks_count(leaks), count);
	assert_int_equal(leaks_known(leaks), known);
	assert_int_equal(leaks_findings(leaks), count ? FOUND_LEAK : 0);
	leaks_put(leaks);
}

TEST(a_file_as_people_save_it_reads_as_a_clean_one)
{
	struct known *known;

	assert_int_equal(known_parse("k",
				     "\ufeff# why\r\n\r\n  2\tapp|FILE |\u00a0f  (a.c) # soon\r\n"
				     "1 app | file | f (a.c)\r* T | gauge heap",
				     &known),
			 0);
	assert_int_equal(known->entries.count, 2);
	assert_true(known->entries.items[0].count == ANY_COUNT);
	assert_string_equal(known->entries.items[1].key, "app | file | f (a.c)");
	assert_int_equal(known->entries.items[1].count, 2);
	known_put(known);
	assert_refused(known_parse("k", "\n<<<<<<< HEAD\n", &known), "k:2: an entry starts with");
	assert_refused(known_parse("k", "0 app | file", &known), "above zero");
	assert_refused(known_parse("k", "1 app", &known), "two to four fields");
	assert_refused(known_parse("k", "1 app || f", &known), "is empty");
}

TEST(the_longest_line_may_double_as_it_is_tidied)
{
	char line[2001] = "1 ";
	struct known *known;

	memset(line + 2, '|', sizeof(line) - 3);
	assert_refused(known_parse("k", line, &known), "is empty");
}

static bool is_quick_with(const char *entry)
{
	auto_free char *text = nullptr;
	FILE *out = open_text(&text);
	struct known *known;

	for (int i = 0; i < 1000; i++)
		fprintf(out, "1 %s%d\n", entry, i);
	fclose(out);
	assert_int_equal(known_parse("k", text, &known), 0);

	bool quick = known->quick_for_leftovers;

	known_put(known);
	return quick;
}

TEST(only_many_patterns_for_leftovers_make_a_file_slow_for_them)
{
	assert_true(is_quick_with("sh | process server"));
	assert_true(is_quick_with("sh | file *.log"));
	assert_false(is_quick_with("sh | process *[a][a]"));
	assert_false(is_quick_with("sh | shm_file *[a][a]"));
}

TEST(a_thread_that_had_returned_has_the_key_that_its_report_gives)
{
	assert_key((struct resource){ RESOURCE_THREAD, .type = "returned", .exe = "/w/app",
				      .stack = STACK({ "start", "/w/a.c", 1 }) },
		   "app | thread | start (a.c)");
}

TEST(a_pattern_passes_its_count_in_each_process_and_no_leak_with_an_origin)
{
	struct leaks *leaks = leaks_under("2 app | file *\n1 app | file a.log");

	for (uint32_t pid = 1; pid <= 2; pid++) {
		add(leaks, pid, "/w/b.log", nullptr);
		add(leaks, pid, "/w/a.log", nullptr);
		add(leaks, pid, "/w/c.log", nullptr);
	}
	add(leaks, 2, "/w/d.log", nullptr);
	add(leaks, 3, "/w/a.log", STACK({ "f", "/w/a.c", 1 }));
	assert_new(leaks, 2, 6);
}

TEST(a_star_stands_for_any_caller_but_is_no_wildcard_within_a_function)
{
	struct leaks *leaks =
		leaks_under("* app | file | f (a.c) | *\n1 app | file | (*T).g (a.c)");

	add(leaks, 1, "/a", STACK({ "f", "/w/a.c", 1 }));
	add(leaks, 1, "/a", STACK({ "f", "/w/a.c", 1 }, { "x", "/w/a.c", 9 }));
	add(leaks, 1, "/a", STACK({ "f", "/w/a.c", 1 }, { "y", "/w/a.c", 19 }));
	add(leaks, 1, "/a", STACK({ "(*XT).g", "/w/a.c", 5 }));
	assert_new(leaks, 1, 3);
}

/* The same leaks for one seed, wherever `shift` puts the checkout, the lines and the order. */
static void add_random(struct leaks *leaks, unsigned seed, uint32_t shift)
{
	for (unsigned i = 0; i < 40; i++) {
		unsigned state = seed * 100 + (i + shift) % 40, pick = rand_r(&state);
		auto_free char *origin = format_string("f%u", pick % 7);
		auto_free char *caller = format_string("g%u", pick / 7 % 5);
		auto_free char *file = format_string("/w%u/a.c", shift);
		auto_free char *path =
			format_string("/w%u/%c-%u.log", shift, 'a' + pick % 3, shift);

		add(leaks, 1 + pick / 35 % 3 + shift, path,
		    pick / 105 % 4 ? STACK({ origin, file, 1 + pick / 420 % 3 + shift },
					   { caller, file, 50 + shift })
				   : nullptr);
	}
}

TEST(the_file_of_a_report_passes_the_same_leaks_elsewhere_and_no_other)
{
	for (unsigned seed = 0; seed < 50; seed++) {
		struct leaks *first = leaks_under(nullptr);
		json_auto_t *stacks = json_object(), *counts = json_object();

		add_random(first, seed, 0);
		leaks_finish(first);

		json_auto_t *report = json_pack("{so}", "leaks",
						leaks_json(first, (struct listing){ 99, stacks }));

		assert_true(known_collect(counts, report));

		auto_free char *text = view_render(view_known_file, counts);
		struct leaks *later = leaks_under(text);

		add_random(later, seed, 1 + seed % 39);
		add(later, 1, "/w/a-1.log",
		    STACK({ "other", "/w/a.c", 1 }, { "g0", "/w/a.c", 50 }));
		assert_new(later, 1, 40);
		leaks_put(first);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			an_origin_is_the_innermost_function_of_the_project_or_of_a_package),
		cmocka_unit_test(a_name_leaves_out_what_differs_between_runs),
		cmocka_unit_test(a_file_as_people_save_it_reads_as_a_clean_one),
		cmocka_unit_test(the_longest_line_may_double_as_it_is_tidied),
		cmocka_unit_test(only_many_patterns_for_leftovers_make_a_file_slow_for_them),
		cmocka_unit_test(a_thread_that_had_returned_has_the_key_that_its_report_gives),
		cmocka_unit_test(
			a_pattern_passes_its_count_in_each_process_and_no_leak_with_an_origin),
		cmocka_unit_test(a_star_stands_for_any_caller_but_is_no_wildcard_within_a_function),
		cmocka_unit_test(the_file_of_a_report_passes_the_same_leaks_elsewhere_and_no_other),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

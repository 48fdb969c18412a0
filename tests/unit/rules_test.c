#include "testing.h"

#include "judge/builtin.h"
#include "symbols/stack.h"

static struct frame log_frames[] = { { "open", .module = "/lib/libc.so.6" },
				     { .function = "log::init" } };
static struct stack log_stack = { 1, .named = true, .frames = { log_frames, 2, 2 } };
static const struct resource LOG = { RESOURCE_FD,	 .number = 7,
				     .type = "file",	 .path = "/var/my app.log",
				     .exe = "/bin/srv",	 .comm = "w1",
				     .stack = &log_stack };

static bool matches(const char *rule, struct resource resource)
{
	struct rules rules = {};

	assert_that(!rules_add(&rules, rule), "%s\n", failure());

	bool found = rules_match(&rules, &resource);

	/* The second time, what the frames match is remembered. */
	assert_int_equal(found, !!rules_match(&rules, &resource));
	rules_free(&rules);
	return found;
}

static bool releases(const char *rule, const char *exe, const char *args)
{
	struct rules rules = {};

	assert_that(!rules_add(&rules, rule), "%s\n", failure());

	bool found = rules_match_process(&rules, nullptr, exe, args);

	rules_free(&rules);
	return found;
}

/* Each holds for LOG, and its neighbour does not. */
static const char *const conditions[][2] = {
	{ "kind=file", "kind=socket" },
	{ "KIND = FD", "kind=thread" },
	{ "path=my app.log", "path=app.log" },
	{ "path='/var/*'", "path=/var" },
	{ "cloexec=no", "cloexec=yes" },
	{ "shared=no", "shared=yes" },
	{ "fd=7", "fd=70" },
	{ "exe:srv", "exe:bin" },
	{ "name=w?", "name=w" },
	{ "stack=init", "stack=log" },
	{ "module=libc.so*", "module=libm*" },
	{ "kind=pipe | file", "kind=pipe|socket" },
	{ "kind!=pipe|socket", "kind!=pipe|file" },
	{ "parent!=*", "parent=*" },
	{ "script!=*", "script=*" },
	{ "caller=init", "caller=open" },
	{ "when=running", "when=exit" },
};

TEST(a_rule_holds_when_all_its_conditions_do)
{
	unsigned seed = 1;

	for (int round = 0; round < 3000; round++) {
		char rule[200] = "", *at = rule;
		bool expected = true;

		for (int n = 1 + rand_r(&seed) % 4; n--;) {
			bool wrong = rand_r(&seed) % 4 == 0;

			at = stpcpy(at, conditions[rand_r(&seed) % ARRAY_SIZE(conditions)][wrong]);
			at = stpcpy(at,
				    (const char *[]){ " ", ",", ", ", "\t" }[rand_r(&seed) % 4]);
			expected &= !wrong;
		}
		assert_that(matches(rule, LOG) == expected, "%s\n", rule);
	}
}

TEST(a_bare_word_is_a_kind_a_path_a_program_or_a_function)
{
	static const char *const words[] = { "file", "fds", "*.log", "srv", "w1", "log::init" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		assert_that(matches(words[i], LOG), "%s\n", words[i]);
	assert_false(matches("log", LOG));
	assert_true(matches("tcp", (struct resource){ .path = "tcp 127.0.0.1:80 (listening)" }));
	assert_true(matches("zombie", (struct resource){ RESOURCE_PROC, .type = "zombie" }));
}

TEST(a_memfd_is_matched_by_its_name)
{
	const struct resource memfd = { RESOURCE_MAP, .path = "/memfd:cache (deleted)" };

	assert_true(matches("memfd:cache", memfd));
	assert_true(matches("path=memfd:cache", memfd));
}

TEST(a_daemon_is_released_but_not_the_shell_that_starts_it)
{
	const char *daemon = "java -Xmx1g org.gradle.GradleDaemon";

	assert_true(releases("GradleDaemon", "/jdk/bin/java", daemon));
	assert_true(releases("exe=java args=gradle.Gradle", "/jdk/bin/java", daemon));
	assert_false(releases("sccache", nullptr, "sh -c sccache --start-server"));
}

TEST(no_rule_that_depends_on_frames_matches_before_they_are_named)
{
	struct resource unnamed = LOG, stackless = LOG;

	unnamed.stack = &(struct stack){ .id = 2 };
	stackless.stack = nullptr;
	assert_false(matches("stack=open", unnamed));
	assert_false(matches("stack!=close", unnamed));
	assert_true(matches("srv", unnamed));
	assert_true(matches("stack!=*", stackless));
}

TEST(bad_rules_are_refused)
{
	auto_free char *huge = format_string("%*s", RULE_LENGTH_MAX + 1, "x");
	struct rules rules = {};

	assert_refused(rules_add(&rules, " "), "empty");
	assert_refused(rules_add(&rules, "path="), "empty");
	assert_refused(rules_add(&rules, "kind=a|"), "empty");
	assert_refused(rules_add(&rules, "kind=file colour=red"), "'colour' is not one of");
	assert_refused(rules_add_for(&rules, "fd=3", RULE_FOR_PROCESSES), "name, exe and args");
	assert_refused(rules_add(&rules, huge), "longer");
	assert_int_equal(rules.list.count, 0);
	for (int i = 0; i < RULES_MAX; i++)
		assert_int_equal(rules_add(&rules, "x"), 0);
	assert_refused(rules_add(&rules, "x"), "more than");
	rules_free(&rules);
}

TEST(every_built_in_rule_parses_and_spares_an_ordinary_leak)
{
	for (const struct builtin_rule *row = builtin_rules; row->rule; row++)
		for_each_kind(kind) {
			struct resource resource = LOG;

			resource.kind = kind;
			assert_false(matches(row->rule, resource));
			assert_false(matches(row->rule, (struct resource){ .kind = kind }));
		}
}

TEST(the_caller_is_the_innermost_frame_of_a_script_if_there_is_one)
{
	struct frame frames[] = {
		{ "dup", .module = "/lib/libc.so.6" },
		{ "_Py_dup", .module = "/bin/python3", .kind = FRAME_INTERPRETER },
		{ "work", "/src/app.py", .kind = FRAME_SCRIPT },
		{ "spawn_main", "/lib/multiprocessing/spawn.py", .kind = FRAME_SCRIPT },
	};
	struct stack stack = { 1, .named = true, .frames = { frames, 4, 4 } };
	struct resource fd = { RESOURCE_FD, .stack = &stack };

	assert_true(matches("caller=work caller=src/app.py", fd));
	assert_false(matches("caller=dup|_Py_dup|spawn_main|spawn.py", fd));
	stack.frames.count = 2;
	assert_true(matches("caller=_Py_dup caller=python3", fd));
	stack.frames.count = 1;
	assert_false(matches("caller=*", fd));
}

TEST(most_is_counted_for_each_process_and_includes_what_a_baseline_has)
{
	unsigned seed = 1, seen[3][2] = {};
	struct rules rules = {};

	assert_int_equal(rules_add(&rules, "most=3 kind=pipe"), 0);
	for (int i = 0; i < 200; i++) {
		bool is_pipe = rand_r(&seed) % 4 == 0;
		struct resource fd = { RESOURCE_FD, .invocation = rand_r(&seed) % 2,
				       .pid = rand_r(&seed) % 3,
				       .type = is_pipe ? "pipe" : "file" };
		bool within = is_pipe && seen[fd.pid][fd.invocation]++ < 3;

		if (i % 5)
			assert_int_equal(!!rules_match(&rules, &fd), within);
		else
			rules_count_old(&rules, &fd);
	}
	for (const char *const *bad = (const char *[]){ "most=0", "most=x", "most=1|2", "most!=1",
							"most=-1", "most=99999999999", nullptr };
	     *bad; bad++)
		assert_refused(rules_add(&rules, *bad), "one number above 0");
	rules_free(&rules);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_rule_holds_when_all_its_conditions_do),
		cmocka_unit_test(a_bare_word_is_a_kind_a_path_a_program_or_a_function),
		cmocka_unit_test(a_memfd_is_matched_by_its_name),
		cmocka_unit_test(a_daemon_is_released_but_not_the_shell_that_starts_it),
		cmocka_unit_test(the_caller_is_the_innermost_frame_of_a_script_if_there_is_one),
		cmocka_unit_test(most_is_counted_for_each_process_and_includes_what_a_baseline_has),
		cmocka_unit_test(bad_rules_are_refused),
		cmocka_unit_test(every_built_in_rule_parses_and_spares_an_ordinary_leak),
		cmocka_unit_test(no_rule_that_depends_on_frames_matches_before_they_are_named),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

#include "testing.h"

#include "judge/builtin.h"
#include "config/excuse.h"

#define LOG                                                                                      \
	"{'fd': 7, 'kind': 'file', 'path': '/var/my app.log', 'exe': '/bin/srv', 'comm': 'w1', " \
	"'cloexec': false, "                                                                     \
	"'stack': [{'function': 'open', 'module': '/lib/libc.so.6'}, {'function': 'log::init'}]}"
#define DAEMON "{'exe': '/jdk/bin/java', 'args': ['java', '-Xmx1g', 'org.gradle.GradleDaemon']}"

static json_t *json_of(const char *single_quoted)
{
	auto_free char *text = must(strdup(single_quoted));

	for (char *at = text; (at = strchr(at, '\''));)
		*at = '"';
	return must(json_loads(text, 0, NULL));
}

static bool matches(const char *rule, enum leak_kind kind, const char *item_text)
{
	json_auto_t *item = json_of(item_text);
	struct rules rules = { 0 };

	assert_that(!rules_add(&rules, rule), "%s\n", failure());

	bool found = rules_match(&rules, kind, item);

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
	{ "fd=7", "fd=70" },
	{ "exe:srv", "exe:bin" },
	{ "name=w?", "name=w" },
	{ "stack=init", "stack=log" },
	{ "module=libc.so*", "module=libm*" },
	{ "kind=pipe | file", "kind=pipe|socket" },
	{ "kind!=pipe|socket", "kind!=pipe|file" },
	{ "parent!=*", "parent=*" },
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
		assert_that(matches(rule, LEAK_FDS, LOG) == expected, "%s\n", rule);
	}
}

TEST(a_bare_word_is_a_kind_a_path_a_program_or_a_function)
{
	static const char *const words[] = { "file", "fds", "*.log", "srv", "w1", "log::init" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		assert_that(matches(words[i], LEAK_FDS, LOG), "%s\n", words[i]);
	assert_false(matches("log", LEAK_FDS, LOG));
	assert_true(matches("tcp", LEAK_FDS, "{'path': 'tcp 127.0.0.1:80 (listening)'}"));
	assert_true(matches("zombie", LEAK_PROCS, "{'state': 'zombie'}"));
}

TEST(a_memfd_is_matched_by_its_name)
{
	const char *memfd = "{'path': '/memfd:cache (deleted)'}";

	assert_true(matches("memfd:cache", LEAK_MAPS, memfd));
	assert_true(matches("path=memfd:cache", LEAK_MAPS, memfd));
}

TEST(a_daemon_is_released_but_not_the_shell_that_starts_it)
{
	assert_true(matches("GradleDaemon", LEAK_PROCS, DAEMON));
	assert_true(matches("exe=java args=gradle.Gradle", LEAK_PROCS, DAEMON));
	assert_false(matches("sccache", LEAK_PROCS, "{'args': 'sh -c sccache --start-server'}"));
}

TEST(bad_rules_are_refused)
{
	auto_free char *huge = format_string("%*s", RULE_LENGTH_MAX + 1, "x");
	struct rules rules = { 0 };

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
		for (unsigned kind = 1; kind & LEAK_ALL; kind <<= 1) {
			assert_false(matches(row->rule, kind, LOG));
			assert_false(matches(row->rule, kind, "{'stack': []}"));
		}
}

TEST(what_is_excused_is_counted_and_the_rest_keeps_its_order)
{
	json_auto_t *leaks = json_of(
		"{'fds': [{'fd': 3, 'exe': '/t/a'}, {'fd': 4, 'exe': '/t/a'}, {'fd': 5, 'exe': "
		"'/cc', 'parent_exe': '/t/a'},"
		"{'fd': 6}], 'threads': null, 'gauges': [{}], 'excused': 10,"
		"'procs': [{'exe': '/sleep', 'parent_exe': '/t/a'}, {'parent_exe': '/make'}]}");
	json_auto_t *expected = json_of(
		"{'fds': [{'fd': 4, 'exe': '/t/a'}, {'fd': 6}], 'threads': null, 'gauges': [{}],"
		"'excused': 13, 'procs': [{'exe': '/sleep', 'parent_exe': '/t/a'}]}");
	struct options options;

	options_init(&options, FOR_RUN);
	assert_int_equal(options_set(&options, FOR_RUN, "leaks-in", "t/*"), 0);
	assert_int_equal(options_set(&options, FOR_RUN, "ignore", "fd=3"), 0);
	assert_int_equal(leaks_excuse(leaks, &options), 4);
	assert_true(json_equal(leaks, expected));
	options_free(&options);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_rule_holds_when_all_its_conditions_do),
		cmocka_unit_test(a_bare_word_is_a_kind_a_path_a_program_or_a_function),
		cmocka_unit_test(a_memfd_is_matched_by_its_name),
		cmocka_unit_test(a_daemon_is_released_but_not_the_shell_that_starts_it),
		cmocka_unit_test(bad_rules_are_refused),
		cmocka_unit_test(every_built_in_rule_parses_and_spares_an_ordinary_leak),
		cmocka_unit_test(what_is_excused_is_counted_and_the_rest_keeps_its_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The command line, the environment and policy files. */
#include "testing.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/procfs.h"
#include "config/policy.h"
#include "config/table.h"

static struct options options;

/* `line` is split at spaces. */
static int parse(enum option_scope scope, const char *line)
{
	auto_free char *copy = must(strdup(line));
	char *argv[32] = { "command" }, *rest = copy;
	int argc = 1;

	while ((argv[argc] = strsep(&rest, " ")))
		argc++;
	options_free(&options);
	options_init(&options, scope);
	return options_parse(&options, scope, argc, argv, "", nullptr);
}

static int parse_bytes(enum option_scope scope, const char *policy, size_t size, const char *line)
{
	auto_close int fd = memfd_create("policy", 0);
	auto_free char *whole = format_string("%s --config /proc/self/fd/%d", line, fd);

	assert_int_equal(write(fd, policy, size), size);
	return parse(scope, whole);
}

static int parse_policy(const char *policy)
{
	return parse_bytes(FOR_RUN, policy, strlen(policy), "-q");
}

TEST(options_end_where_the_command_starts)
{
	assert_int_equal(parse(FOR_RUN, "--cpu 2s --max-rss=1G make --cpu 9s"), 4);
	assert_int_equal(options.limit[BUDGET_CPU], 2 * SECOND);
	assert_int_equal(options.limit[BUDGET_RSS], 1 << 30);
	assert_int_equal(parse(FOR_CHECK, "file --settle 0"), 3);
	assert_int_equal(options.settle_ns, 0);
}

TEST(options_imply_others)
{
	assert_true(parse(FOR_RUN, "--leaks-in t --signal sigquit") > 0);
	assert_int_equal(options.leaks, LEAK_FDS | LEAK_PROCS);
	assert_int_equal(options.signal, SIGQUIT);
	assert_int_equal(options.grace_ns, 5 * SECOND);
	assert_true(parse(FOR_CHECK, "--leaks") > 0);
	assert_int_equal(options.leaks, LEAK_HELD);
	assert_true(parse(FOR_RUN, "--leaks=maps --leaks-in t") > 0);
	assert_int_equal(options.leaks, LEAK_MAPS);
}

TEST(mistakes_on_the_command_line_are_named)
{
	static const char *const rows[][2] = {
		{ "--cp 1s", "did you mean --cpu" },
		{ "--fds 3", "did you mean --max-fds" },
		{ "-x", "no option -x" },
		{ "--cpu", "needs a value" },
		{ "--json --cpu 1s", "--json needs a value" },
		{ "--cpu 0", "above zero" },
		{ "--max-fds 4294967297", "too large" },
		{ "--scale 0.5", "below 1" },
		{ "--leaks fds", "with the '='" },
		{ "--leaks=files", "'files' is not one of" },
		{ "--enforce maybe", "kill|report" },
		{ "--signal NOPE", "not a signal" },
		{ "--pid 1", "an option of 'attach'" },
		{ "--track cpu --max-fds 9", "counts no fds" },
		{ "--track cpu --leaks", "cannot find their leaks" },
		{ "--signal KILL --grace 1s", "no time" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		assert_refused(parse(FOR_RUN, rows[i][0]), rows[i][1]);
}

TEST(the_command_line_beats_the_policy_which_beats_the_environment)
{
	const char *policy = "scale = 3\ncpu = 1s\nignore = a\n";

	setenv("BURSAR_SCALE", "2", 1);
	assert_true(parse(FOR_RUN, "x") > 0 && options.scale == 2);
	assert_true(parse_bytes(FOR_RUN, policy, strlen(policy), "--cpu 5s --ignore b") > 0);
	assert_true(options.scale == 3);
	assert_int_equal(options.limit[BUDGET_CPU], 5 * SECOND);
	assert_int_equal(options.ignore.list.count, 2);
	setenv("BURSAR_SCALE", "fast", 1);
	assert_refused(parse(FOR_RUN, "x"), "BURSAR_SCALE: 'fast'");
	unsetenv("BURSAR_SCALE");
}

TEST(a_policy_means_the_same_however_it_is_typed)
{
	static const char *const ends[] = { "\n", "\r\n", "\r", " # why\n", "\t; why\n\n", " \n" };
	static const char *const lines[][3] = {
		{ "[budgets]", " [Budgets]", "[ budgets ]" },
		{ "max-fds = 100", "\tMAX_FDS=100", "--max-fds: \"100\"" },
		{ "ignore = path=/a#b", "  Ignore='path=/a#b'", "ignore\u00a0:\u00a0path=/a#b" },
	};
	unsigned seed = 1;

	for (int round = 0; round < 500; round++) {
		char text[256], *at = stpcpy(text, rand_r(&seed) % 2 ? "\xef\xbb\xbf" : "");

		for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
			at = stpcpy(stpcpy(at, lines[i][rand_r(&seed) % 3]),
				    ends[rand_r(&seed) % ARRAY_SIZE(ends)]);
		assert_that(parse_policy(text) > 0, "%s\n%s\n", failure(), text);
		assert_int_equal(options.limit[BUDGET_FDS], 100);
		assert_string_equal(rule_text(options.ignore.list.items[0]), "path=/a#b");
	}
}

TEST(mistakes_in_a_policy_name_their_line)
{
	static const char *const rows[][2] = {
		{ "# a\r\n\r\ncpu = soon\r\n", ":3: cpu: 'soon'" },
		{ "cpu = 1s\ncpu = 2s\n", ":2: cpu is set twice" },
		{ "cpu = 1s\n  2s\n", ":2: expected 'key = value'" },
		{ "oops\ncpu = soon\n", ":1: expected" },
		{ "\ncpus = 1s\n", ":2: there is no key 'cpus'" },
		{ "[limits]\ncpu = 1s\n", "[limits] is not one of" },
		{ "[leaks] cpu = 1s\n", ":1: a section's line" },
		{ "ignore =\n", ":1: ignore:" },
		{ "user = root\n", ":1: a policy file holds only" },
		{ "json = /etc/passwd\n", ":1: a policy file holds only" },
		{ "# nothing\n", "sets nothing" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		assert_refused(parse_policy(rows[i][0]), rows[i][1]);
	assert_refused(parse_bytes(FOR_RUN, "c\0p\0u\0", 6, "-q"), "UTF-16");
	assert_refused(parse(FOR_RUN, "--config /dev/zero"), "not a regular file");
}

TEST(a_policy_serves_every_command_but_is_checked_whole)
{
	const char *good = "cpu = 1s\nsettle = 3s\n", *bad = "cpu = soon\n";

	assert_true(parse_bytes(FOR_CHECK, good, strlen(good), "-q") > 0);
	assert_int_equal(options.settle_ns, 3 * SECOND);
	assert_false(options_have_budget(&options));
	assert_refused(parse_bytes(FOR_CHECK, bad, strlen(bad), "-q"), "soon");
}

TEST(a_long_rule_is_read_whole_or_refused)
{
	auto_free char *longest = format_string("ignore = %0*d\n", 188, 1);
	auto_free char *longer = format_string("ignore = %0*d\n", 189, 1);
	auto_free char *huge = format_string("%*s", POLICY_SIZE_MAX + 1, "");

	assert_that(parse_policy(longest) > 0, "%s\n", failure());
	assert_int_equal(strlen(rule_text(options.ignore.list.items[0])), 188);
	assert_refused(parse_policy(longer), ":1: the line is longer");
	assert_refused(parse_policy(huge), "larger than 1 MiB");
}

TEST(a_client_cannot_borrow_privileges)
{
	static const char *const names[] = { "user", "pid",  "cgroup", "also-cgroup",
					     "json", "html", "config", "capacity" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_int_equal(options_set_untrusted(&options, FOR_RUN, names[i], "1"), -EPERM);
}

static void expect_alike(const struct options *one, const struct options *other)
{
	assert_memory_equal(one->limit, other->limit, sizeof(one->limit));
	assert_true(one->scale == other->scale && one->report_only == other->report_only);
	assert_true(one->grace_ns == other->grace_ns && one->signal == other->signal);
	assert_true(one->leaks == other->leaks && one->settle_ns == other->settle_ns);
	assert_true(one->leftovers == other->leftovers && one->cpu_only == other->cpu_only);
	assert_int_equal(one->ignore.list.count, other->ignore.list.count);
	assert_int_equal(one->release.list.count, other->release.list.count);
	assert_int_equal(one->leaks_in.list.count, other->leaks_in.list.count);
}

TEST(exported_options_rebuild_themselves)
{
	static const char *const values[] = { "0",	"1",	"2.5",	"1h1ns", "3G",
					      "no",	"cpu",	"kill", "keep",	 "wait",
					      "report", "maps", "QUIT", "auto" };
	unsigned seed = 1, rows = 1;

	while (option_rows[rows].name)
		rows++;
	for (int round = 0; round < 1000; round++) {
		struct options copy;

		options_free(&options);
		options_init(&options, FOR_RUN);
		options_init(&copy, FOR_RUN);
		for (int i = 0; i < 40; i++)
			options_set_untrusted(&options, FOR_RUN,
					      option_rows[rand_r(&seed) % rows].name,
					      values[rand_r(&seed) % ARRAY_SIZE(values)]);

		struct settings settings = options_export(&options, FOR_RUN);

		vec_foreach(setting, &settings.list)
			assert_that(!options_set_untrusted(&copy, FOR_RUN, setting->name,
							   setting->value),
				    "%s\n", failure());
		expect_alike(&options, &copy);
		settings_free(&settings);
		options_free(&copy);
	}
}

TEST(the_reference_has_every_option)
{
	auto_free char *page = must(procfs_read(AT_FDCWD, "docs/options.md", nullptr));

	for (const struct option_row *row = option_rows; row->name; row++) {
		auto_free char *name = format_string("`--%s", row->name);

		assert_that(strstr(page, name), "docs/options.md lacks --%s\n", row->name);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(options_end_where_the_command_starts),
		cmocka_unit_test(options_imply_others),
		cmocka_unit_test(mistakes_on_the_command_line_are_named),
		cmocka_unit_test(the_command_line_beats_the_policy_which_beats_the_environment),
		cmocka_unit_test(a_policy_means_the_same_however_it_is_typed),
		cmocka_unit_test(mistakes_in_a_policy_name_their_line),
		cmocka_unit_test(a_policy_serves_every_command_but_is_checked_whole),
		cmocka_unit_test(a_long_rule_is_read_whole_or_refused),
		cmocka_unit_test(a_client_cannot_borrow_privileges),
		cmocka_unit_test(exported_options_rebuild_themselves),
		cmocka_unit_test(the_reference_has_every_option),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

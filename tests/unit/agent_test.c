/* The agent's policy, and reports that are too long to send. */
#include "testing.h"

#include <sys/mman.h>

#include "base/clock.h"
#include "agent/policy.h"

static struct agent_policy policy;

static const struct facts build = {
	.uid = 1000,
	.comm = "",
	.program = "/usr/bin/make",
	.line = "make check",
	.cgroups = "3:cpu:/\n0::/system.slice/runner.service/job-7\n",
};

static int read_text(const char *text)
{
	auto_close int fd = memfd_create("policy", 0);
	auto_free char *path = format_string("/proc/self/fd/%d", fd);

	assert_int_equal(write(fd, text, strlen(text)), strlen(text));
	agent_policy_free(&policy);
	return agent_policy_read(&policy, path);
}

static struct terms terms_under(const char *text, uint64_t wanted_cpu)
{
	assert_that(!read_text(text), "%s\n", failure());
	return agent_policy_terms(&policy, &build,
				  &(struct options){ .limit[BUDGET_CPU] = wanted_cpu });
}

static uint64_t cpu_under(const char *text, uint64_t wanted_seconds)
{
	return terms_under(text, wanted_seconds * SECOND).options.limit[BUDGET_CPU] / SECOND;
}

TEST(a_default_yields_to_the_job_and_a_maximum_does_not)
{
	assert_int_equal(cpu_under("[default]\ncpu = 5\n", 0), 5);
	assert_int_equal(cpu_under("[default]\ncpu = 5\n", 9), 0);
	assert_int_equal(cpu_under("[default]\ncpu = 5\n[default]\ncpu = 7\n", 0), 7);
	assert_int_equal(cpu_under("[default]\ncpu = 5\n[maximum]\ncpu = 3\n", 0), 3);
	assert_int_equal(cpu_under("[maximum]\ncpu = 3\n[maximum]\ncpu = 7\n", 9), 3);
	assert_int_equal(terms_under("[maximum]\ncpu = 3\n", 9 * SECOND).lowered, 1U << BUDGET_CPU);
	assert_int_equal(terms_under("[maximum]\ncpu = 3\n", SECOND).lowered, 0);
}

TEST(a_section_needs_one_match_of_each_kind_that_it_lists)
{
	static const struct {
		const char *keys;
		bool applies;
	} cases[] = {
		{ "user = 1\nuser = 1000", true },
		{ "user = 1000\ncommand = cc", false },
		{ "user = root", false },
		{ "command = make", true },
		{ "command = make ch*", true },
		{ "command = make all", false },
		{ "cgroup = runner.service", true },
		{ "cgroup = /system.slice/", true },
		{ "cgroup = job-*", true },
		{ "cgroup = /runner.service", false },
		{ "cgroup = runner", false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		auto_free char *text = format_string("[maximum]\ncpu = 1\n%s\n", cases[i].keys);

		assert_that(cpu_under(text, 0) == cases[i].applies, "wrong for %s\n",
			    cases[i].keys);
	}
}

TEST(one_more_section_loosens_no_manner)
{
	struct terms terms =
		terms_under("[maximum]\ncpu = 9\ngrace = 1\nif-agent-dies = stop\n"
			    "[maximum]\nwall = 9\ngrace = 5\nif-agent-dies = continue\n"
			    "[maximum trial]\ncpu = 1\nenforce = report\n",
			    0);

	assert_false(terms.options.report_only || terms.continue_on_loss);
	assert_int_equal(terms.options.grace_ns, SECOND);
	assert_int_equal(terms.options.limit[BUDGET_CPU], 9 * SECOND);
	assert_true(terms_under("[maximum]\ncpu = 1\nenforce = report\n", 0).options.report_only);
}

TEST(a_bad_policy_is_refused_with_its_cause)
{
	assert_refused(read_text("# nothing\n"), "sets nothing");
	assert_refused(read_text("cpu = 1\n"), "must be below [default]");
	assert_refused(read_text("[maximum]\njson = /etc/passwd\n"), "has no key 'json'");
	assert_refused(read_text("[maximum]\nwarm-up = 1\n"), "has no key 'warm-up'");
	assert_refused(read_text("[maximum]\ncpu = 1\ncpu = 2\n"), ":3: cpu is set twice");
	assert_refused(read_text("[maximum]\nuser = no one\n"), "no user 'no one'");
	assert_refused(read_text("[maximum]\ncgroup = /sys/fs/cgroup/a\n"), "without the mount");
	assert_refused(read_text("[default]\nif-agent-dies = go\n"), "neither stop nor continue");
	assert_refused(read_text("[watch]\nuser = 1\n"), "needs a name");
	assert_refused(read_text("[watch a]\nuser = 1\n[watch a]\nuser = 2\n"), "already");
	assert_refused(read_text("[watch a]\nuser = 1\nevery = 1ms\n"), "the least is 100ms");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_default_yields_to_the_job_and_a_maximum_does_not),
		cmocka_unit_test(a_section_needs_one_match_of_each_kind_that_it_lists),
		cmocka_unit_test(one_more_section_loosens_no_manner),
		cmocka_unit_test(a_bad_policy_is_refused_with_its_cause),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

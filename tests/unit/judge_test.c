/* Verdicts, sets of leaks and the rule for mappings, with no kernel. */
#include "testing.h"

#include "base/intern.h"
#include "config/excuse.h"
#include "judge/mappings.h"
#include "judge/verdict.h"
#include "symbols/stack.h"

size_t __sanitizer_get_current_allocated_bytes(void); // NOLINT: AddressSanitizer's

/* The options are gone before the set is used. */
static struct leaks *leaks_with(const char *name, const char *value)
{
	struct options options;

	options_init(&options, FOR_RUN);
	options.leaks = LEAK_FDS | LEAK_THREADS | LEAK_PROCS;
	assert_that(!name || !options_set(&options, FOR_RUN, name, value), "%s\n", failure());

	struct leaks *leaks = leaks_for(&options);

	options_free(&options);
	return leaks;
}

static struct stack *stack_in(uint64_t id, const char *function)
{
	struct stack *stack = stack_new(id);

	vec_push(&stack->frames)->function = must(strdup(function));
	return stack;
}

static void add_fd(struct leaks *leaks, uint64_t fd, struct stack *stack)
{
	leaks_add(leaks, &(struct resource){ RESOURCE_FD, .number = fd, .stack = stack });
}

TEST(the_gravest_finding_gives_the_verdict_and_the_status)
{
	static const struct {
		unsigned finding;
		int status;
		const char *verdict;
	} order[] = {
		{ FOUND_UNMEASURED, 125, "incomplete" },
		{ FOUND_OVER_BUDGET, 124, "over_budget" },
		{ FOUND_FAILURE, 123, "failed" },
		{ FOUND_LEAK, 123, "leak" },
		{ FOUND_UNCHECKED, 125, "incomplete" },
		{ FOUND_BREACH, 0, "over_budget" },
		{ FOUND_WARNING, 0, "leak" },
		{ FOUND_GAP, 0, "incomplete" },
		{ 0, 0, "ok" },
	};

	for (unsigned findings = 0; findings < 2 * FOUND_GAP; findings++) {
		struct judgement judgement = judge_findings(findings, 0);
		size_t first = 0;

		while (order[first].finding && !(findings & order[first].finding))
			first++;
		assert_string_equal(verdict_name(judgement.verdict), order[first].verdict);
		assert_int_equal(judgement.exit_status, order[first].status);
	}
}

TEST(a_failed_command_that_leaks_keeps_its_own_status)
{
	assert_int_equal(judge_findings(FOUND_LEAK, 7).verdict, VERDICT_FAILED);
	assert_int_equal(judge_findings(FOUND_LEAK, 7).exit_status, 7);
	assert_int_equal(judge_findings(FOUND_OVER_BUDGET, 137).exit_status, 124);
	assert_int_equal(judge_findings(0, -1).verdict, VERDICT_OK);
}

TEST(leaks_in_goes_by_the_program_and_for_a_process_also_by_its_parent)
{
	static const struct {
		struct resource resource;
		bool judged;
	} cases[] = {
		{ { RESOURCE_FD, .exe = "/t/a" }, true },
		{ { RESOURCE_FD, .exe = "/cc", .parent_exe = "/t/a" }, false },
		{ { RESOURCE_FD, .exe = nullptr }, true },
		{ { RESOURCE_FD, .hidden = true, .exe = "/cc" }, false },
		{ { RESOURCE_PROC, .exe = "/sleep", .parent_exe = "/t/a" }, true },
		{ { RESOURCE_PROC, .parent_exe = "/make" }, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct leaks *leaks = leaks_with("leaks-in", "t/*");

		leaks_add(leaks, &cases[i].resource);
		leaks_add(leaks, &(struct resource){ .kind = RESOURCE_MAP }); /* not checked */
		assert_int_equal(leaks_count(leaks), cases[i].judged);
		assert_int_equal(leaks->excused, !cases[i].judged);
		leaks_put(leaks);
	}
}

static bool is_judged(const char *leaks_in, struct resource resource)
{
	struct leaks *leaks = leaks_with(leaks_in ? "leaks-in" : nullptr, leaks_in);

	leaks_add(leaks, &resource);

	bool judged = leaks_count(leaks);

	leaks_put(leaks);
	return judged;
}

TEST(the_toolchain_is_judged_only_by_name_or_as_a_leftover)
{
	static const char *const tools[] = {
		"/usr/bin/make",
		"/usr/bin/make (deleted)",
		"/usr/bin/x86_64-linux-gnu-gcc-12",
		"/usr/bin/x86_64-linux-gnu-gcc-ar-12",
		"/opt/x/bin/x86_64-conda-linux-gnu-ld.bfd",
		"/opt/x/bin/arm-none-eabi-as",
		"/usr/bin/x86_64-w64-mingw32-g++",
		"/usr/lib/llvm-22/bin/clang-22",
		"/usr/lib/gcc/x86_64-linux-gnu/12/cc1plus",
		"/usr/local/go/pkg/tool/linux_arm64/link",
		"/src/conftest",
	};
	static const char *const others[] = {
		"/src/build/make",  "/src/bin/save-as",	     "/src/bin/make_test", "/src/bin/g",
		"/src/bin/cc c++",  "/src/bin/-1",	     "/src/bin/sort",	   "/home/gcc/test",
		"/usr/bin/python3", "/usr/lib/jvm/bin/java", "/usr/bin/node",	   "/usr/bin/bash",
		"/src/bin/t/as",
	};

	for (size_t i = 0; i < ARRAY_SIZE(tools); i++) {
		struct resource fd = { RESOURCE_FD, .exe = tools[i] };

		assert_that(!is_judged(nullptr, fd), "%s\n", tools[i]);
		assert_true(is_judged("*", fd));
		assert_true(is_judged(nullptr, (struct resource){ RESOURCE_PROC, .exe = tools[i],
								  .parent_exe = tools[i] }));
	}
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_that(is_judged(nullptr, (struct resource){ RESOURCE_FD, .exe = others[i],
								  .parent_exe = "/usr/bin/make" }),
			    "%s\n", others[i]);
}

TEST(another_users_resource_is_counted_and_rules_cannot_probe_it)
{
	struct leaks *leaks = leaks_with("ignore", "path=/secret");
	struct stack *stack = stack_new(1);

	leaks_add(leaks, &(struct resource){ RESOURCE_THREAD, .hidden = true, .pid = 5, .number = 6,
					     .comm = "c", .exe = "/e", .parent_exe = "/p",
					     .path = "/secret", .stack = stack });
	assert_int_equal(leaks_count(leaks), 1);

	const struct resource *kept = leaks->lists[RESOURCE_THREAD].items;

	assert_false(kept->pid || kept->number || kept->comm || kept->exe || kept->parent_exe ||
		     kept->path || kept->stack);
	stack_put(stack);
	leaks_put(leaks);
}

TEST(the_result_does_not_depend_on_when_stacks_are_named)
{
	for (unsigned seed = 1, state = 1; seed <= 200; state = ++seed) {
		struct leaks *leaks = leaks_with("ignore", "stack=cache_* fd!=*0");
		struct stack *stacks[8];
		uint64_t expected[300];
		size_t count = 0;

		for (size_t i = 0; i < ARRAY_SIZE(stacks); i++)
			stacks[i] = stack_in(i + 1, i % 2 ? "cache_open" : "serve");
		for (uint64_t fd = 0; fd < ARRAY_SIZE(expected); fd++) {
			size_t which = rand_r(&state) % ARRAY_SIZE(stacks);

			add_fd(leaks, fd, stacks[which]);
			if (which % 2 == 0 || fd % 10 == 0)
				expected[count++] = fd;
			if (rand_r(&state) % 10 == 0)
				stacks[rand_r(&state) % ARRAY_SIZE(stacks)]->named = true;
			if (rand_r(&state) % 50 == 0)
				leaks_judge_pending(leaks);
		}
		for (size_t i = 0; i < ARRAY_SIZE(stacks); i++) {
			stacks[i]->named = true;
			stack_put(stacks[i]);
		}
		leaks_finish(leaks);
		assert_int_equal(leaks->lists[RESOURCE_FD].count, count);
		assert_int_equal(leaks->excused, ARRAY_SIZE(expected) - count);
		for (size_t i = 0; i < count; i++)
			assert_int_equal(leaks->lists[RESOURCE_FD].items[i].number, expected[i]);
		leaks_put(leaks);
	}
}

TEST(what_is_excused_takes_no_memory_once_its_stack_is_named)
{
	struct leaks *leaks = leaks_with("ignore", "stack=cache_open");
	struct stack *stack = stack_in(1, "cache_open");
	size_t before = 0;

	for (int i = 0; i < 20000; i++) {
		auto_free char *path = format_string("/cache/%d", i);

		leaks_add(leaks, &(struct resource){ RESOURCE_FD, .path = path, .stack = stack });
		if (i == 5000)
			before = __sanitizer_get_current_allocated_bytes();
		stack->named = i >= 5000;
	}
	assert_int_equal(leaks->excused, 20000);
	assert_in_range(__sanitizer_get_current_allocated_bytes(), 0,
			before - 5000 * sizeof(struct resource));
	stack_put(stack);
	leaks_put(leaks);
}

TEST(long_rules_of_one_user_among_several_are_left_for_later)
{
	struct leaks *leaks = leaks_new(LEAK_FDS);
	struct rules rules = {};

	for (int i = 0; i < RULES_MAX; i++)
		assert_int_equal(rules_add(&rules, "fd=3"), 0);
	leaks_ignore(leaks, &rules);
	rules_free(&rules);
	leaks->defers_long_rules = true;
	add_fd(leaks, 3, nullptr);
	add_fd(leaks, 4, nullptr);
	assert_int_equal(leaks->excused + leaks_count(leaks), 0);
	leaks_finish(leaks);
	assert_int_equal(leaks->excused, 1);
	assert_int_equal(leaks_count(leaks), 1);
	leaks_put(leaks);
}

TEST(totals_are_true_when_a_list_is_cut_and_other_kinds_are_still_listed)
{
	struct leaks *leaks = leaks_with(nullptr, nullptr);

	for (int fd = 0; fd < LEAKS_LISTED_MAX + 5; fd++)
		add_fd(leaks, fd, nullptr);
	leaks_add(leaks, &(struct resource){ .kind = RESOURCE_PROC });
	assert_int_equal(leaks->lists[RESOURCE_FD].count, LEAKS_LISTED_MAX);
	assert_int_equal(leaks->lists[RESOURCE_PROC].count, 1);
	assert_int_equal(leaks_count(leaks), LEAKS_LISTED_MAX + 6);
	leaks_put(leaks);
}

TEST(a_gauge_leaks_only_beyond_its_tolerance)
{
	struct leaks *leaks = leaks_new(0);

	leaks_add_gauge(leaks, (struct gauge_leak){ "within", 10, 15, .tolerance = 5 });
	leaks_add_gauge(leaks, (struct gauge_leak){ "beyond", -10, -4, .tolerance = 5 });
	assert_int_equal(leaks_count(leaks), 1);
	assert_string_equal(leaks->gauges.items[0].name, "beyond");
	leaks_put(leaks);
}

TEST(a_mapping_is_new_by_its_mmap_its_file_or_its_base)
{
	struct mapping_baseline baseline = {};
	const struct mapping_id old = { 0x1000, 8, 42 };

	mapping_baseline_add(&baseline, (struct mapping_id){ 0x9000, 1, 1 });
	mapping_baseline_add(&baseline, old);
	mapping_baseline_add(&baseline, (struct mapping_id){ 0x5000, 9, 9 });
	mapping_baseline_close(&baseline, 100);
	assert_false(mapping_is_new(&baseline, old, 0));
	assert_false(mapping_is_new(&baseline, old, 99));
	assert_true(mapping_is_new(&baseline, old, 100));
	assert_true(mapping_is_new(&baseline, (struct mapping_id){ 0x2000, 8, 42 }, 0));
	assert_true(mapping_is_new(&baseline, (struct mapping_id){ 0x1000, 7, 42 }, 0));
	assert_true(mapping_is_new(&baseline, (struct mapping_id){ 0x1000, 8, 43 }, 0));
	mapping_baseline_free(&baseline);
}

TEST(a_pool_has_one_clean_copy_of_each_string)
{
	struct string_pool pool = {};
	static const char *first[5000];

	for (size_t i = 0; i < 2 * ARRAY_SIZE(first); i++) {
		int which = (int)(i % ARRAY_SIZE(first));
		auto_free char *text = format_string("%*d", which % 700, which);
		const char *copy = string_pool_add(&pool, text);

		assert_string_equal(copy, text);
		assert_ptr_equal(copy, first[which] = first[which] ?: copy);
	}
	assert_ptr_equal(string_pool_add(&pool, "a\033b"), string_pool_add(&pool, "a\\x1bb"));
	assert_null(string_pool_add(&pool, nullptr));
	string_pool_free(&pool);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_gravest_finding_gives_the_verdict_and_the_status),
		cmocka_unit_test(a_failed_command_that_leaks_keeps_its_own_status),
		cmocka_unit_test(leaks_in_goes_by_the_program_and_for_a_process_also_by_its_parent),
		cmocka_unit_test(the_toolchain_is_judged_only_by_name_or_as_a_leftover),
		cmocka_unit_test(another_users_resource_is_counted_and_rules_cannot_probe_it),
		cmocka_unit_test(the_result_does_not_depend_on_when_stacks_are_named),
		cmocka_unit_test(what_is_excused_takes_no_memory_once_its_stack_is_named),
		cmocka_unit_test(long_rules_of_one_user_among_several_are_left_for_later),
		cmocka_unit_test(
			totals_are_true_when_a_list_is_cut_and_other_kinds_are_still_listed),
		cmocka_unit_test(a_gauge_leaks_only_beyond_its_tolerance),
		cmocka_unit_test(a_mapping_is_new_by_its_mmap_its_file_or_its_base),
		cmocka_unit_test(a_pool_has_one_clean_copy_of_each_string),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

/* The rows of `top`, from processes made up here. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include "base/clock.h"
#include "top/table.h"

#include <cmocka.h>

static struct process *add(struct processes *processes, uint32_t pid, uint32_t ppid,
			   const char *comm, uint64_t cpu_ns)
{
	struct process *process = vec_push(&processes->list);

	*process = (struct process){
		.serial = processes->list.count,
		.pid = pid,
		.ppid = ppid,
		.cgroup = "/",
		.usage = { .cpu_ns = cpu_ns, .procs = 1 },
	};
	snprintf(process->comm, sizeof(process->comm), "%s", comm);
	return process;
}

static void make_brief(struct process *process)
{
	process->brief = true;
	process->presence = ENDED;
	process->usage.procs = 0;
	process->usage.ended = 1;
}

/* Each row as "name:cpu", after a dot for each level of depth. */
static void expect_rows(const struct groupings *groupings, struct choice choice, const char *rows)
{
	struct listing listing = listing_of(groupings, &choice);
	char text[256] = "";

	vec_foreach(line, &listing.lines)
		snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s%.*s%s:%ju",
			 *text ? " " : "", (int)line->depth, ".....", line->row->name,
			 (uintmax_t)line->row->usage.cpu_ns);
	assert_string_equal(text, rows);
	vec_free(&listing.lines);
}

static void a_build_is_grouped_sorted_and_filtered(void **state)
{
	struct processes processes = {};
	struct groupings groupings = {};

	(void)state;
	add(&processes, 1, 0, "init", 1);
	add(&processes, 2, 1, "make", 2)->cgroup = "/ci";
	add(&processes, 3, 1, "sshd", 8);
	make_brief(add(&processes, 4, 2, "sh", 4));
	make_brief(add(&processes, 5, 4, "cc", 30));
	make_brief(add(&processes, 6, 2, "cc", 20));
	make_brief(add(&processes, 7, 3, "cc", 10));
	groupings_build(&groupings, &processes, SECOND);

	expect_rows(&groupings, (struct choice){ BY_PROCESS, COLUMN_CPU, "" },
		    "cc:60 sshd:8 sh:4 make:2 init:1");
	expect_rows(&groupings, (struct choice){ BY_PROCESS, COLUMN_NAME, "S" }, "sh:4 sshd:8");
	expect_rows(&groupings, (struct choice){ BY_PROCESS, COLUMN_CPU, "3" }, "sshd:8");
	expect_rows(&groupings, (struct choice){ BY_CGROUP, COLUMN_CPU, "" }, "/:73 /ci:2");
	expect_rows(&groupings, (struct choice){ BY_TREE, COLUMN_CPU, "" },
		    "init:75 .make:56 ..cc:50 ..sh:4 .sshd:18 ..cc:10");
	expect_rows(&groupings, (struct choice){ BY_TREE, COLUMN_CPU, "sshd" },
		    "init:75 .sshd:18 ..cc:10");
	expect_rows(&groupings, (struct choice){ BY_TREE, COLUMN_CPU, "none" }, "");
	groupings_free(&groupings);
	vec_free(&processes.list);
}

static void growth_is_over_the_latest_intervals(void **state)
{
	struct growth growth = {};

	(void)state;
	for (int64_t second = 0; second < 40; second++) {
		struct usage usage = { .fds = 500 + 3 * (second < 20 ? second : 20),
				       .threads = 100 - second };
		struct rates rates = growth_note(&growth, &usage, (7 + second) * SECOND);
		int64_t growing = second <= 20 ? 10 : second < 30 ? 30 - second : 0;

		assert_float_equal(rates.fds, (second ? 0.3 * (double)growing : 0), 1e-6);
		assert_float_equal(rates.threads, (second ? -1 : 0), 1e-6);
	}
}

/* With few PIDs, many are reused, and parents form cycles. */
static void any_family_adds_up_in_every_grouping(void **state)
{
	static char *const names[] = { "/a", "/b", "/a/b" };
	unsigned seed = 1;

	(void)state;
	for (int round = 0; round < 500; round++) {
		struct processes processes = {};
		struct groupings groupings = {};

		for (int left = rand_r(&seed) % 40; left > 0; left--) {
			struct process *process =
				add(&processes, 1 + rand_r(&seed) % 20, rand_r(&seed) % 22,
				    names[rand_r(&seed) % 3], rand_r(&seed) % 1000);

			process->cgroup = names[rand_r(&seed) % 3];
			if (rand_r(&seed) % 2)
				make_brief(process);
		}
		groupings_build(&groupings, &processes, SECOND);
		for (enum grouping by = 0; by < GROUPINGS; by++) {
			struct listing listing =
				listing_of(&groupings, &(struct choice){ by, COLUMN_CPU, "" });
			struct usage roots = {};

			vec_foreach(line, &listing.lines)
				if (!line->depth)
					usage_include(&roots, &line->row->usage);
			assert_int_equal(listing.lines.count, groupings.by[by].list.count);
			assert_int_equal(roots.cpu_ns, groupings.total.cpu_ns);
			assert_int_equal(roots.procs + roots.ended, processes.list.count);
			vec_free(&listing.lines);
		}
		groupings_free(&groupings);
		vec_free(&processes.list);
	}
}

static void a_very_deep_chain_needs_no_deep_stack(void **state)
{
	struct processes processes = {};
	struct groupings groupings = {};
	const uint32_t depth = 50000;

	(void)state;
	for (uint32_t pid = 1; pid <= depth; pid++)
		add(&processes, pid, pid - 1, "link", 1);
	groupings_build(&groupings, &processes, SECOND);

	struct listing listing = listing_of(&groupings, &(struct choice){ .by = BY_TREE });

	assert_int_equal(listing.lines.items[0].row->usage.cpu_ns, depth);
	assert_int_equal(listing.lines.items[depth - 1].depth, depth - 1);
	vec_free(&listing.lines);
	groupings_free(&groupings);
	vec_free(&processes.list);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_build_is_grouped_sorted_and_filtered),
		cmocka_unit_test(growth_is_over_the_latest_intervals),
		cmocka_unit_test(any_family_adds_up_in_every_grouping),
		cmocka_unit_test(a_very_deep_chain_needs_no_deep_stack),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

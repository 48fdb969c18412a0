/* The choice of lines, on surveys of simulated programs. */
#include "judge/heap.h"

#include "testing.h"

#define FOR_EVER UINT32_MAX
#define SOURCES 8

/* Allocates a block in every `every`th iteration, and frees it `life` iterations later. */
struct source {
	uint64_t bytes, every, life;
	const char *mapper; /* the caller of mmap(), if these are mappings */
};

static struct stack *stack_for(size_t index, const struct source *source)
{
	struct stack *stack = stack_new(index);

	*vec_push(&stack->frames) = (struct frame){ .offset = 1000 };
	*vec_push(&stack->frames) = (struct frame){
		.offset = index,
		.function = source->mapper ? strdup(source->mapper) : nullptr,
	};
	return stack;
}

/* The program has run for long before iteration 0. */
static struct heap_survey survey(const struct source *sources, uint64_t iterations)
{
	struct heap_survey survey = { .iterations = iterations };

	for (const struct source *source = sources; source->bytes; source++) {
		struct heap_site site = { stack_for(source - sources, source),
					  .sums.is_mapped = source->mapper != nullptr };

		for (uint64_t i = 0; i < iterations; i += source->every) {
			enum heap_age age = i >= iterations / 2	  ? HEAP_RECENT
					    : i >= iterations / 4 ? HEAP_OLD
								  : HEAP_OLDEST;

			site.sums.ages[age].blocks += i + source->life >= iterations;
			site.sums.ages[age].bytes = site.sums.ages[age].blocks * source->bytes;
			survey.unknown_frees +=
				age == HEAP_RECENT && source->life != FOR_EVER && i < source->life;
		}
		*vec_push(&survey.sites) = site;
	}
	return survey;
}

/* Doubles the pass until the lines are settled, or it has 4,096 iterations. */
static struct heap_lines run_pass(const struct source *sources, double pace)
{
	struct heap_lines lines = {};

	for (uint64_t iterations = 8; iterations <= 4096 && !lines.is_settled; iterations *= 2) {
		struct heap_evidence evidence = { pace, 4096, survey(sources, 2),
						  survey(sources, iterations / 2),
						  survey(sources, iterations) };

		heap_lines_free(&lines);
		lines = heap_lines_of(&evidence);
		heap_survey_free(&evidence.first);
		heap_survey_free(&evidence.previous);
		heap_survey_free(&evidence.last);
	}
	return lines;
}

TEST(the_leak_comes_first_among_blocks_of_any_life)
{
	for (unsigned seed = 0; seed < 1000; seed++) {
		struct source sources[SOURCES + 1] = {};

		srandom(seed);
		for (size_t i = 0; i < SOURCES; i++)
			sources[i] = (struct source){ 16 << random() % 9, 1 + random() % 3,
						      random() % (1 << random() % 10), nullptr };

		struct source *leak = &sources[random() % SOURCES];

		leak->life = FOR_EVER;

		double pace = (double)leak->bytes / (double)leak->every;
		struct heap_lines lines = run_pass(sources, pace + 16.0 / (double)leak->every);

		assert_true(lines.is_settled);
		assert_int_equal(lines.list.items->stack->id, leak - sources);
		assert_float_equal(heap_line_pace(lines.list.items), pace, pace / 4);
		heap_lines_free(&lines);
	}
}

TEST(two_leaks_are_both_named_in_order)
{
	const struct source sources[] = { { 100, 1, FOR_EVER, nullptr },
					  { 300, 1, FOR_EVER, nullptr },
					  {} };
	struct heap_lines lines = run_pass(sources, 432);

	assert_int_equal(lines.list.count, 2);
	assert_int_equal(lines.list.items->stack->id, 1);
	assert_int_equal(lines.fit, FIT_EQUAL);
	heap_lines_free(&lines);
}

TEST(a_leak_that_is_never_written_to_is_still_named)
{
	struct heap_lines lines =
		run_pass((struct source[]){ { 1 << 20, 1, FOR_EVER, nullptr }, {} }, 4096);

	assert_int_equal(lines.list.count, 1);
	assert_int_equal(lines.fit, FIT_MORE);
	heap_lines_free(&lines);
}

TEST(no_line_is_blamed_for_the_growth_of_a_runtimes_heap)
{
	const struct source sources[] = { { 1 << 18, 16, FOR_EVER, "v8::base::OS::Allocate" },
					  { 64, 1, FOR_EVER, nullptr },
					  {} };
	struct heap_lines lines = run_pass(sources, 1 << 14);

	assert_int_equal(lines.list.count, 0);
	assert_int_equal(lines.fit, FIT_LESS);
	heap_lines_free(&lines);
}

int main()
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_leak_comes_first_among_blocks_of_any_life),
		cmocka_unit_test(two_leaks_are_both_named_in_order),
		cmocka_unit_test(a_leak_that_is_never_written_to_is_still_named),
		cmocka_unit_test(no_line_is_blamed_for_the_growth_of_a_runtimes_heap),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

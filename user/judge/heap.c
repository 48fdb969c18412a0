/*
 * A block stays if it was allocated in the first half of the pass and outlived the second. That is
 * also true of a cache with a slow turnover, so the lines are held against the measured growth.
 */
#include "judge/heap.h"

#include <string.h>
#include <sys/param.h>

#define BLOCK_OVERHEAD 16 /* about what an allocator adds to a block */
#define FIT_LOW 0.6	  /* blocks that stay also leave holes between them */
#define FIT_HIGH 1.5
#define NEGLIGIBLE 0.1
#define BLOCKS_FOR_A_PACE 4
#define PYTHON_ARENA (1 << 20)

/* Sites whose stacks begin alike. */
struct group {
	const struct heap_site *largest;
	struct heap_amount ages[HEAP_AGES];
	uint64_t first_bytes;	/* all that it had at the first survey */
	uint64_t earlier_bytes; /* those that are now HEAP_OLDEST, as of the previous survey */
};

struct groups {
	VEC(struct group) list;
};

static int text_order(const char *a, const char *b)
{
	return strcmp(a ?: "", b ?: "");
}

static int frame_order(const struct frame *a, const struct frame *b)
{
	int order = ORDER(a->offset, b->offset) ?: ORDER(a->line, b->line);

	order = order ?: text_order(a->module, b->module);
	return order ?: text_order(a->file, b->file);
}

/* An interpreter reaches one line of a script by several paths. */
static const struct frame *next_frame(const struct stack *stack, size_t *at)
{
	while (*at < stack->frames.count && stack->frames.items[*at].kind == FRAME_INTERPRETER)
		++*at;
	return *at < stack->frames.count ? &stack->frames.items[(*at)++] : nullptr;
}

/* By the innermost `depth` calls. A function that was inlined is no call. */
static int stack_order(const struct stack *a, const struct stack *b, size_t depth)
{
	uint64_t inner = UINT64_MAX;

	for (size_t in_a = 0, in_b = 0, calls = 0;;) {
		const struct frame *left = next_frame(a, &in_a), *right = next_frame(b, &in_b);

		if (calls == depth && (!left || !right || left->offset != inner))
			return 0;
		if (!left || !right)
			return ORDER(!right, !left);

		int order = frame_order(left, right);

		if (order)
			return order;
		calls += left->kind == FRAME_SCRIPT || left->offset != inner;
		inner = left->offset;
	}
}

struct entry {
	const struct heap_site *site;
	const struct heap_survey *survey;
};

static int entry_order(const void *a, const void *b, void *depth)
{
	return stack_order(((const struct entry *)a)->site->stack,
			   ((const struct entry *)b)->site->stack, *(const size_t *)depth);
}

static struct heap_amount aged(const struct heap_amount *ages)
{
	return (struct heap_amount){ ages[HEAP_OLD].bytes + ages[HEAP_OLDEST].bytes,
				     ages[HEAP_OLD].blocks + ages[HEAP_OLDEST].blocks };
}

static struct heap_amount total(const struct heap_amount *ages)
{
	return (struct heap_amount){ aged(ages).bytes + ages[HEAP_RECENT].bytes,
				     aged(ages).blocks + ages[HEAP_RECENT].blocks };
}

static void add_entry(struct group *group, const struct entry *entry,
		      const struct heap_evidence *evidence)
{
	const struct heap_amount *ages = entry->site->sums.ages;

	if (entry->survey == &evidence->first) {
		group->first_bytes += total(ages).bytes;
	} else if (entry->survey == &evidence->previous) {
		group->earlier_bytes += aged(ages).bytes;
	} else {
		for (int age = 0; age < HEAP_AGES; age++) {
			group->ages[age].bytes += ages[age].bytes;
			group->ages[age].blocks += ages[age].blocks;
		}
		if (!group->largest || aged(ages).bytes > aged(group->largest->sums.ages).bytes)
			group->largest = entry->site;
	}
}

/* The object that makes a runtime map more room for its heap is rarely the one that leaks. */
static bool is_runtime_heap(const struct heap_site *site)
{
	static const char *const runtimes[] = { "v8::", "runtime.", "x_cgo_" };
	struct heap_amount all = total(site->sums.ages);

	if (!site->sums.is_mapped || site->stack->frames.count < 2)
		return false;

	const struct frame *caller = &site->stack->frames.items[1];

	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
		if (!strncmp(caller->function ?: "", runtimes[i], strlen(runtimes[i])))
			return true;
	return caller->kind == FRAME_INTERPRETER && all.bytes == all.blocks * PYTHON_ARENA;
}

static struct groups group_sites(const struct heap_evidence *evidence, size_t depth)
{
	const struct heap_survey *surveys[] = { &evidence->first, &evidence->previous,
						&evidence->last };
	VEC(struct entry) entries = {};
	struct groups groups = {};

	for (size_t i = 0; i < ARRAY_SIZE(surveys); i++)
		vec_foreach(site, &surveys[i]->sites)
			if (!is_runtime_heap(site))
				*vec_push(&entries) = (struct entry){ site, surveys[i] };
	if (entries.count)
		qsort_r(entries.items, entries.count, sizeof(struct entry), entry_order, &depth);
	vec_foreach(entry, &entries) {
		if (entry == entries.items || entry_order(entry - 1, entry, &depth))
			(void)vec_push(&groups.list);
		add_entry(&groups.list.items[groups.list.count - 1], entry, evidence);
	}
	vec_free(&entries);
	return groups;
}

/* What is allocated only once, such as a pool, falls into one period. */
static bool keeps_adding(const struct group *group)
{
	return group->ages[HEAP_OLDEST].blocks && group->ages[HEAP_OLD].blocks &&
	       group->ages[HEAP_RECENT].blocks;
}

/*
 * A cache loses blocks as they age. Or it frees blocks from before the pass as fast as it adds new
 * ones, and then it seems to keep more than the process grows by.
 */
static bool may_be_cache(const struct group *group, const struct heap_evidence *evidence)
{
	struct heap_amount kept = aged(group->ages);
	double half = (double)evidence->last.iterations / 2;

	return group->ages[HEAP_OLDEST].bytes < group->earlier_bytes - group->earlier_bytes / 16 ||
	       ((double)kept.bytes / half > FIT_HIGH * evidence->pace &&
		evidence->last.unknown_frees >= kept.blocks - kept.blocks / 4);
}

static void add_staying(struct heap_lines *lines, const struct groups *groups,
			const struct heap_evidence *evidence, bool caches)
{
	vec_foreach(group, &groups->list)
		if (keeps_adding(group) && may_be_cache(group, evidence) == caches)
			*vec_push(&lines->list) = (struct heap_line){
				group->largest->stack,
				group->largest->sums.is_mapped ? LINE_MAPPINGS : LINE_BLOCKS,
				aged(group->ages), evidence->last.iterations / 2
			};
}

/*
 * An array that is appended to has no old block. It holds all that has leaked since the start, so
 * its size gives its pace even if it was seen to double only once.
 */
static void add_buffers(struct heap_lines *lines, const struct groups *groups,
			const struct heap_evidence *evidence)
{
	uint64_t ever = evidence->iterations + evidence->last.iterations;
	uint64_t seen = evidence->last.iterations - evidence->first.iterations;

	vec_foreach(group, &groups->list) {
		struct heap_amount all = total(group->ages);

		if (keeps_adding(group) || all.bytes <= group->first_bytes)
			continue;

		struct heap_line by_size = { group->largest->stack, LINE_BUFFER, all, ever };
		struct heap_line by_change = { group->largest->stack,
					       LINE_BUFFER,
					       { all.bytes - group->first_bytes, all.blocks },
					       seen };
		const struct heap_line *line = heap_line_pace(&by_size) < heap_line_pace(&by_change)
						       ? &by_size
						       : &by_change;

		if (heap_line_pace(line) >= NEGLIGIBLE * evidence->pace)
			*vec_push(&lines->list) = *line;
	}
}

/* The lines' part of the measured growth. */
static double share_of(const struct heap_lines *lines, double pace, uint64_t overhead)
{
	double sum = 0;

	vec_foreach(line, &lines->list)
		sum += (double)(line->kept.bytes + line->kept.blocks * overhead) /
		       (double)line->iterations;
	return sum / pace;
}

static enum heap_fit fit_of(const struct heap_lines *lines, double pace)
{
	if (share_of(lines, pace, BLOCK_OVERHEAD) < FIT_LOW)
		return FIT_LESS;
	return share_of(lines, pace, 0) > FIT_HIGH ? FIT_MORE : FIT_EQUAL;
}

/* If several lines keep more than the growth, one of them may yet be freed. */
static bool is_settled(const struct heap_lines *lines, const struct heap_evidence *evidence)
{
	/* While older blocks are being freed, there is more reason to doubt. */
	uint64_t overhead = evidence->last.unknown_frees ? BLOCK_OVERHEAD / 2 : 0;
	double pace = evidence->pace;
	const struct heap_line *first = lines->list.items;

	return first && fit_of(lines, pace) == FIT_EQUAL &&
	       (first->kind == LINE_BUFFER || first->kept.blocks >= BLOCKS_FOR_A_PACE) &&
	       (lines->list.count == 1 || share_of(lines, pace, overhead) <= 1 + NEGLIGIBLE);
}

static int fastest_first(const void *a, const void *b)
{
	return ORDER(heap_line_pace(b), heap_line_pace(a));
}

static struct heap_lines lines_at_depth(const struct heap_evidence *evidence, size_t depth)
{
	struct groups groups = group_sites(evidence, depth);
	struct heap_lines lines = {};

	add_staying(&lines, &groups, evidence, false);
	if (fit_of(&lines, evidence->pace) == FIT_LESS)
		add_buffers(&lines, &groups, evidence);
	vec_sort(&lines.list, fastest_first);
	lines.is_settled = is_settled(&lines, evidence);
	if (fit_of(&lines, evidence->pace) == FIT_LESS)
		add_staying(&lines, &groups, evidence, true);
	vec_sort(&lines.list, fastest_first);
	lines.fit = fit_of(&lines, evidence->pace);
	vec_free(&groups.list);
	return lines;
}

/* Two calls may be only malloc() and a wrapper, behind which different leaks would be one line. */
static bool explains_better(const struct heap_lines *merged, const struct heap_lines *lines,
			    double pace, size_t depth)
{
	if (lines->fit != FIT_LESS)
		return merged->fit == FIT_EQUAL && depth > 2 &&
		       merged->list.count < lines->list.count;
	return merged->fit == FIT_EQUAL ||
	       (merged->fit == FIT_LESS &&
		share_of(merged, pace, 0) > 2 * share_of(lines, pace, 0));
}

struct heap_lines heap_lines_of(const struct heap_evidence *evidence)
{
	/* A line that is reached by many paths, as in a parser, may leak too rarely on each. */
	static const size_t depths[] = { 5, 3, 2 };
	struct heap_lines lines = lines_at_depth(evidence, SIZE_MAX);
	bool falls_short = lines.fit == FIT_LESS;

	for (size_t i = 0; falls_short && i < ARRAY_SIZE(depths); i++) {
		struct heap_lines merged = lines_at_depth(evidence, depths[i]);

		if (explains_better(&merged, &lines, evidence->pace, depths[i])) {
			vec_free(&lines.list);
			lines = merged;
		} else {
			vec_free(&merged.list);
		}
	}
	/* Then the growth is elsewhere, and a line at the top would only mislead. */
	if (share_of(&lines, evidence->pace, BLOCK_OVERHEAD) < NEGLIGIBLE)
		lines.list.count = 0;
	lines.list.count = MIN(lines.list.count, HEAP_LINES_MAX);
	vec_foreach(line, &lines.list)
		stack_hold(line->stack);
	return lines;
}

void heap_lines_free(struct heap_lines *lines)
{
	vec_foreach(line, &lines->list)
		stack_put(line->stack);
	vec_free(&lines->list);
}

void heap_survey_free(struct heap_survey *survey)
{
	vec_foreach(site, &survey->sites)
		stack_put(site->stack);
	vec_free(&survey->sites);
}

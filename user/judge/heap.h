/* Which lines a steady growth of memory comes from, given what they have allocated and not freed.
 */
#pragma once

#include "bpf/heap_types.h"
#include "symbols/stack.h"

#define HEAP_LINES_MAX 10

struct heap_site {
	struct stack *stack; /* named, and never nullptr; it has no frames if they are unknown */
	struct heap_sums sums;
};

/* What was still allocated after some iterations. The last half of those are HEAP_RECENT. */
struct heap_survey {
	uint64_t iterations;
	uint64_t unknown_frees; /* in that last half */
	VEC(struct heap_site) sites;
};

struct heap_evidence {
	double pace;	     /* the growth that the soak measured, in bytes an iteration */
	uint64_t iterations; /* that ran before the surveys, with the warm-up */
	struct heap_survey first, previous, last;
};

enum heap_line_kind {
	LINE_BLOCKS,
	LINE_MAPPINGS,
	LINE_BUFFER, /* few blocks, which are replaced by larger ones */
};

struct heap_line {
	struct stack *stack;
	enum heap_line_kind kind;
	struct heap_amount kept; /* in `iterations` */
	uint64_t iterations;
};

/* How the lines compare with the growth that was measured. */
enum heap_fit {
	FIT_LESS,
	FIT_EQUAL,
	FIT_MORE,
};

struct heap_lines {
	VEC(struct heap_line) list; /* the fastest first */
	enum heap_fit fit;
	bool is_settled; /* a longer pass would add nothing */
};

struct heap_lines heap_lines_of(const struct heap_evidence *evidence);
void heap_lines_free(struct heap_lines *lines);
void heap_survey_free(struct heap_survey *survey);

static inline double heap_line_pace(const struct heap_line *line)
{
	return (double)line->kept.bytes / (double)line->iterations;
}

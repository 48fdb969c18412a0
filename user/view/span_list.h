/* The spans that a view tells of, the gravest first. */
#pragma once

#include <jansson.h>

#include "base/memory.h"

enum gravity {
	GRAVITY_KILLED, /* over a budget, or dead of a signal */
	GRAVITY_LEAK,
	GRAVITY_UNJUDGED,
	GRAVITY_STARVED, /* failed while it was short of CPU */
	GRAVITY_FAILED,	 /* failed, as its test framework has already said */
	GRAVITY_NONE,	 /* passed, or is told of as the test that was running */
};

enum gravity span_gravity(const json_t *span);

struct listed_span {
	size_t index; /* in the report's spans */
	enum gravity gravity;
};

struct span_list {
	VEC(struct listed_span) list;
	size_t untold;
};

/* At most `most`, of which few are ordinary failures. */
struct span_list spans_to_tell(const json_t *report, size_t most);

static inline void span_list_free(struct span_list *spans)
{
	vec_free(&spans->list);
}

#define auto_span_list __attribute__((cleanup(span_list_free)))

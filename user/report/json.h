/* Reports as JSON, whose long lists are lazy: the result is of use only while its source lasts. */
#pragma once

#include "base/json.h"
#include "base/wire.h"
#include "report/report.h"

json_t *report_json(struct report *report);
#define REPORT_SENT_MAX (WIRE_REPLY_MAX / 4) /* over the socket, where escaping can treble it */
/* On one line of at most about `most` bytes. Where a list is cut, the rest of it is counted. */
char *report_text(struct report *report, size_t most);

json_t *budget_json(const struct budget_report *budget);
json_t *hang_json(const struct hang *hang);
json_t *starvation_json(const struct starvation *waits);
json_t *wall_split_json(const uint64_t *state_ns);
/* The report's `soak`. */
json_t *scenarios_json(const struct scenario *scenarios, size_t count);
json_t *heap_json(const struct heap_result *heap);
/* Waits until the stack, which may be nullptr, is named. */
json_t *stack_json(const struct stack *stack);
/* Without its stack. */
json_t *resource_json(const struct resource *resource);

/* How the long lists are written. */
struct listing {
	size_t most;	/* rows in each */
	json_t *stacks; /* an object in which stacks are kept as JSON */
};

json_t *span_json(const struct span_record *span, struct listing listing);
/* Null for nullptr. */
json_t *leaks_json(const struct leaks *leaks, struct listing listing);
json_t *known_json(const struct known *known);

/* For the files that write JSON. */
static inline json_t *number_if(bool known, uint64_t number)
{
	return known ? json_integer((json_int_t)number) : json_null();
}

/* An array with an entry for each `item` of a VEC. */
#define ARRAY_OF(item, vec, entry)                           \
	({                                                   \
		json_t *array = json_array();                \
		vec_foreach(item, vec)                       \
			json_array_append_new(array, entry); \
		array;                                       \
	})

/* Adds the keys that name a process to `row`. */
json_t *named(const struct task_name *name, json_t *row);

static inline void json_put(json_t *object, const char *key, json_t *value)
{
	json_object_set_new_nocheck(object, key, value);
}

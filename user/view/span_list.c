#include "view/span_list.h"

#include "view/fields.h"
#include "view/findings.h"

enum gravity span_gravity(const json_t *span)
{
	if (!span_failed(span) || span_unfinished(span))
		return GRAVITY_NONE;
	if (text_is(span, "verdict", "over_budget") || number(span, "command_exit") > 128)
		return GRAVITY_KILLED;
	if (text_is(span, "verdict", "leak"))
		return GRAVITY_LEAK;
	if (!text_is(span, "verdict", "failed"))
		return GRAVITY_UNJUDGED;

	auto_findings struct findings findings = findings_of(span, 1);

	if (!findings.list.count || findings.list.items->topic == TOPIC_NOTE)
		return GRAVITY_FAILED;
	return findings.list.items->topic <= TOPIC_LEAK ? GRAVITY_LEAK : GRAVITY_STARVED;
}

static int gravest_first(const void *left, const void *right)
{
	const struct listed_span *a = left, *b = right;

	return (int)a->gravity - (int)b->gravity ?: (a->index > b->index) - (a->index < b->index);
}

struct span_list spans_to_tell(const json_t *report, size_t most)
{
	struct span_list spans = {};
	size_t i, told = 0, ordinary = 0;

	list_foreach(field(report, "spans"), i, span) {
		enum gravity gravity = span_gravity(span);

		if (gravity != GRAVITY_NONE)
			*vec_push(&spans.list) = (struct listed_span){ i, gravity };
	}
	if (spans.list.count)
		qsort(spans.list.items, spans.list.count, sizeof(struct listed_span),
		      gravest_first);
	while (told < spans.list.count && told < most &&
	       (spans.list.items[told].gravity != GRAVITY_FAILED || ordinary++ < (most + 2) / 3))
		told++;
	spans.untold = spans.list.count - told;
	spans.list.count = told;
	return spans;
}

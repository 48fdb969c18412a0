#include "view/heaviest.h"

#include <math.h>

#include "base/memory.h"
#include "view/escape.h"
#include "view/fields.h"
#include "view/measures.h"

struct ranked {
	size_t index;
	double amount;
};

struct ranking {
	VEC(struct ranked) list;
};

static int largest_first(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return ORDER(b->amount, a->amount) ?: ORDER(a->index, b->index);
}

static void keep_largest(struct ranking *ranking, size_t most)
{
	vec_sort(&ranking->list, largest_first);
	if (ranking->list.count > most)
		ranking->list.count = most;
}

json_t *with_heaviest(const json_t *report, size_t most)
{
	const json_t *spans = field(report, "spans");
	json_t *copy = json_copy((json_t *)report), *rows = json_array();
	struct ranking rankings[MEASURE_COUNT] = {};
	size_t i;

	list_foreach(spans, i, span) {
		for (size_t at = 0; at < MEASURE_COUNT && !field(span, "overlapped"); at++) {
			double amount = number_at(span, measures[at].paths[SUBJECT_TEST]);

			if (amount > 0 && !(measures[at].traits & MEASURE_ADVISORY))
				*vec_push(&rankings[at].list) = (struct ranked){ i, amount };
			if (rankings[at].list.count > 2 * most)
				keep_largest(&rankings[at], most);
		}
	}
	for (size_t at = 0; at < MEASURE_COUNT; at++) {
		keep_largest(&rankings[at], most);
		vec_foreach(it, &rankings[at].list) {
			json_auto_t *span = list_get(spans, it->index);

			json_array_append_new(
				rows, json_pack("{ss ss sI}", "measure", measures[at].name, "name",
						text_or(span, "name", "?"), "amount",
						(json_int_t)fmin(it->amount, 0x1p62)));
		}
		vec_free(&rankings[at].list);
	}
	json_object_set_new(copy, "heaviest", rows);
	return copy;
}

static void put_heaviest(FILE *out, const json_t *report, bool markdown)
{
	const json_t *rows = field(report, "heaviest"), *row;
	const struct compared_measure *last = nullptr;
	size_t i;

	if (rows && !json_array_size(rows))
		fprintf(out, "\n%sThere are no spans to rank.\n", markdown ? "" : "  ");
	json_array_foreach(rows, i, row) {
		const struct compared_measure *measure = measure_named(text_or(row, "measure", ""));

		if (!measure)
			continue;

		struct quantity amount = measure_say(measure, number(row, "amount"));

		if (measure != last)
			fprintf(out, markdown ? "\n**Heaviest by %s**\n" : "\n  Heaviest by %s\n",
				measure->label);
		last = measure;
		if (!markdown) {
			put_line(out, "  %10s  %s", amount.text, text_or(row, "name", "?"));
			continue;
		}
		fprintf(out, "- %s: ", amount.text);
		put_markdown(out, text_or(row, "name", "?"));
		fputc('\n', out);
	}
	if (rows && markdown)
		fputc('\n', out);
}

void heaviest_text(FILE *out, const json_t *report)
{
	put_heaviest(out, report, false);
}

void heaviest_markdown(FILE *out, const json_t *report)
{
	put_heaviest(out, report, true);
}

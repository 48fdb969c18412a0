/* The page's spans: their lanes in the timeline, their table, and the costliest of them. */
#include <math.h>

#include "view/findings.h"
#include "view/page.h"
#include "view/phrases.h"
#include "view/processes.h"
#include "view/span_list.h"
#include "view/timeline.h"

#define LANES_SHOWN 8
#define SPANS_DRAWN 2000
#define SPANS_NAMED 6
#define SPANS_RANKED 8
#define SPAN_ROWS_MAX 200
/* The lanes are about this wide, in pixels and in characters of a label. */
#define LANE_PIXELS 1000
#define LANE_CHARACTERS 115

/* "test_upload" of "tests/test_api.py::test_upload": the start is what many spans share. */
static const char *short_name(const char *name)
{
	for (const char *next; (next = strstr(name, "::")) && next[2];)
		name = next + 2;
	return name;
}

static void put_mark(FILE *out, const json_t *span, size_t lane, double length, bool named)
{
	const char *name = text_or(span, "name", "?");
	double start = share(number(span, "start_ns"), length);
	double width = fmin(share(number(span, "wall_ns"), length), 1 - start);
	bool fits = width * LANE_CHARACTERS >= (double)strlen(short_name(name)) + 1;

	fprintf(out, "<span%s style='top:%zupx;left:%.2f%%;width:%.2f%%'",
		span_failed(span) ? " class=failed" : "", 20 * lane, 100 * start, 100 * width);
	page_text(out, " title='", name, ", ");
	fprintf(out, "%s'>", say_duration(number(span, "wall_ns")).text);
	page_text(out, "", named && fits ? short_name(name) : "", "</span>\n");
}

struct ranked_span {
	size_t index;
	double figure;
	enum gravity gravity;
};

struct ranked_spans {
	VEC(struct ranked_span) list;
};

static int gravest_then_largest(const void *left, const void *right)
{
	const struct ranked_span *a = left, *b = right;

	return (int)a->gravity - (int)b->gravity ?:
		       (a->figure < b->figure) - (a->figure > b->figure) ?:
		       (a->index > b->index) - (a->index < b->index);
}

static struct ranked_spans rank_spans(const json_t *report, const char *key, bool by_gravity)
{
	struct ranked_spans spans = {};
	size_t i;

	list_foreach(field(report, "spans"), i, span) {
		enum gravity gravity =
			!by_gravity || span_unfinished(span) ? GRAVITY_KILLED : span_gravity(span);

		*vec_push(&spans.list) = (struct ranked_span){ i, number(span, key), gravity };
	}
	if (spans.list.count)
		qsort(spans.list.items, spans.list.count, sizeof(struct ranked_span),
		      gravest_then_largest);
	return spans;
}

/* Few bars are wide enough for a name, so the spans that matter most get a row each. */
static void put_named_rows(FILE *out, const json_t *report, double length)
{
	struct ranked_spans spans = rank_spans(report, "wall_ns", true);

	for (size_t i = 0; i < spans.list.count && i < SPANS_NAMED; i++) {
		json_auto_t *span = list_get(field(report, "spans"), spans.list.items[i].index);
		auto_free char *name = phrase_clipped(short_name(text_or(span, "name", "?")));

		page_text(out, "<div class=label>", name, "</div><div class='lanes one'>");
		put_mark(out, span, 0, length, false);
		fputs("</div>\n", out);
	}
	vec_free(&spans.list);
}

/* Of very many spans, those that failed or are wide enough to see are drawn. */
void page_span_lanes(FILE *out, const json_t *report, double length)
{
	struct placed_spans spans = place_spans(report);
	size_t drawn[2] = {};

	if (!spans.list.count)
		return;
	fprintf(out, "<div>Spans</div><div class=lanes style='height:%zupx'>",
		20 * (spans.lanes < LANES_SHOWN ? spans.lanes : LANES_SHOWN));
	vec_foreach(it, &spans.list) {
		if (!(it->failed || spans.list.count <= SPANS_DRAWN ||
		      it->wall_ns * LANE_PIXELS >= length) ||
		    drawn[it->failed]++ >= SPANS_DRAWN)
			continue;

		json_auto_t *span = list_get(field(report, "spans"), it->index);

		/* The last lane holds all the deeper ones, whose names would cover each other. */
		put_mark(out, span, it->lane < LANES_SHOWN ? it->lane : LANES_SHOWN - 1, length,
			 spans.lanes <= LANES_SHOWN || it->lane < LANES_SHOWN - 1);
	}
	fputs("</div>\n", out);
	if (spans.list.count > 1)
		put_named_rows(out, report, length);
	vec_free(&spans.list);
}

static const struct span_column {
	const char *key, *label;
	struct quantity (*say)(double amount);
	const char *ranking; /* the heading of a list of the largest, or nullptr */
} columns[] = {
	{ "wall_ns", "wall", say_duration, nullptr },
	{ "cpu_ns", "CPU", say_duration, "Spans by CPU time" },
	{ "wait_ns", "waited", say_duration, nullptr },
	{ "rss_bytes", "resident", say_size, "Spans by resident memory" },
	{ "window_ns", "window", say_duration, nullptr },
};

static void put_ranking(FILE *out, const json_t *report, const struct span_column *column)
{
	struct ranked_spans spans = rank_spans(report, column->key, false);
	auto_free struct ranked_span *ranked = spans.list.items;

	if (spans.list.count < 2 || ranked->figure <= 0)
		return;
	fprintf(out, "<section><h2>%s</h2><table>\n", column->ranking);
	for (size_t i = 0; i < spans.list.count && i < SPANS_RANKED && ranked[i].figure > 0; i++) {
		json_auto_t *span = list_get(field(report, "spans"), ranked[i].index);

		page_text(out, "<tr><td>", text_or(span, "name", "?"), "</td><td class=bar>");
		page_bar(out, column->key, 0, share(ranked[i].figure, ranked->figure));
		fprintf(out, "</td><td class=n>%s</td></tr>\n", column->say(ranked[i].figure).text);
	}
	fputs("</table></section>\n", out);
}

static void put_row(FILE *out, const json_t *report, const json_t *span)
{
	auto_free char *verdict = phrase_verdict(span);
	size_t cells = 2 + ARRAY_SIZE(columns);

	page_text(out, "<tr><td>", text_or(span, "name", "?"), "</td>");
	fprintf(out, "<td class=%s>", page_tone(span));
	page_text(out, "<b>", verdict, "</b></td>");
	for (const struct span_column *it = columns; it < columns + ARRAY_SIZE(columns); it++)
		fprintf(out, "<td class=n>%s</td>",
			number(span, it->key) > 0 ? it->say(number(span, it->key)).text : "-");
	for_each_column(column, FIRST_COUNTER_COLUMN, report, false) {
		fprintf(out, "<td class=n>%s</td>", process_cell(span, column).text);
		cells++;
	}
	fputs("</tr>\n", out);
	if (!span_failed(span))
		return;

	auto_findings struct findings findings = findings_of(span, FINDINGS_BRIEF);

	fprintf(out, "<tr class=why><td colspan=%zu>", cells);
	vec_foreach(finding, &findings.list)
		page_finding(out, finding, finding == findings.list.items);
	fputs("</td></tr>\n", out);
}

void page_spans(FILE *out, const json_t *report)
{
	struct ranked_spans spans = rank_spans(report, "wall_ns", true);
	auto_free struct ranked_span *ranked = spans.list.items;
	size_t count = spans.list.count;

	if (!count)
		return;
	fputs("<div class='pair even'>", out);
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		if (columns[i].ranking)
			put_ranking(out, report, &columns[i]);
	fputs("</div>\n<section><h2>Spans</h2><table><tr><th>name<th>verdict", out);
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		fprintf(out, "<th class=n>%s", columns[i].label);
	for_each_column(column, FIRST_COUNTER_COLUMN, report, false)
		fprintf(out, "<th class=n>%s", process_columns[column].label);
	fputs("</tr>\n", out);
	for (size_t i = 0; i < count && i < SPAN_ROWS_MAX; i++) {
		json_auto_t *span = list_get(field(report, "spans"), ranked[i].index);

		put_row(out, report, span);
	}
	fputs("</table>", out);
	if (count > SPAN_ROWS_MAX)
		fprintf(out, "<p class=aside>And %zu shorter ones.</p>", count - SPAN_ROWS_MAX);
	fputs("</section>\n", out);
}

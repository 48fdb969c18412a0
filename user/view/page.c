/* One HTML page that needs no script and no network, and by its own policy can have neither. */
#include "view/page.h"

#include <math.h>

#include "base/clock.h"
#include "view/assets.h"
#include "view/escape.h"
#include "view/fields.h"
#include "view/figures.h"
#include "view/findings.h"
#include "view/frames.h"
#include "view/phrases.h"
#include "view/span_list.h"

#define OPEN_FINDINGS 3

void page_text(FILE *out, const char *open, const char *text, const char *close)
{
	fputs(open, out);
	put_markup(out, text);
	fputs(close, out);
}

void page_bar(FILE *out, const char *class, double start, double end)
{
	fprintf(out, "<div class=track><i class=%s style='left:%.2f%%;width:%.2f%%'></i></div>",
		class, 100 * start, 100 * fmax(end - start, 0));
}

const char *page_tone(const json_t *subject)
{
	if (span_skipped(subject))
		return "plain";
	if (!span_failed(subject))
		return "good";
	return text_is(subject, "verdict", "incomplete") || is_only_recorded(subject) ? "unsure"
										      : "bad";
}

void page_finding(FILE *out, const struct finding *finding, bool open)
{
	auto_lines struct stack_lines lines = stack_lines_of(finding->stack, finding->frames);

	if (!finding->details.count && !lines.list.count) {
		page_text(out, "<p class=finding>", finding->title, "</p>\n");
		return;
	}
	fprintf(out, "<details class=finding%s>", open ? " open" : "");
	page_text(out, "<summary>", finding->title, "</summary><ul>");
	vec_foreach(detail, &finding->details)
		page_text(out, "<li>", *detail, "</li>");
	fputs("</ul><ol class=stack>", out);
	vec_foreach(line, &lines.list)
		page_text(out, line->is_source ? "<li class=source>" : "<li>", line->text, "</li>");
	fputs("</ol></details>\n", out);
}

static void put_topic(FILE *out, const struct findings *findings, enum topic topic,
		      const char *heading)
{
	size_t told = 0;

	vec_foreach(finding, &findings->list) {
		/* The header has told all of a breach that has only a title. */
		if (finding->topic != topic || (topic == TOPIC_BUDGET && !finding->details.count))
			continue;
		if (!told)
			fprintf(out, "<section><h2>%s</h2>\n", heading);
		told += !told || finding->stack;
		page_finding(out, finding, told <= OPEN_FINDINGS + (topic == TOPIC_HANG));
	}
	if (told)
		fputs("</section>\n", out);
}

/* The innermost line of the user's code in the first of these findings that has one. */
static void put_place(FILE *out, const struct finding *from, const struct finding *end)
{
	for (const struct finding *it = from; it < end && it->topic == from->topic; it++) {
		if (!users_frame(it->stack))
			continue;

		auto_free char *frame = phrase_frame(users_frame(it->stack));

		page_text(out, "<p class=place>at ", frame, "</p>\n");
		return;
	}
}

static void put_failed_spans(FILE *out, const json_t *report)
{
	auto_span_list struct span_list spans = spans_to_tell(report, OPEN_FINDINGS);

	vec_foreach(it, &spans.list) {
		json_auto_t *span = list_get(field(report, "spans"), it->index);
		auto_findings struct findings findings = findings_of(span, 1);
		auto_free char *verdict = phrase_verdict(span);

		page_text(out, "<p>Span <b>", text_or(span, "name", "?"), "</b>: ");
		page_text(out, "", verdict, "</p>\n");
		vec_foreach(finding, &findings.list)
			if (users_frame(finding->stack)) {
				put_place(out, finding, finding + 1);
				break;
			}
	}
	if (spans.untold)
		fprintf(out, "<p>And %s.</p>\n", say_many((double)spans.untold, "more span").text);
}

/* The first finding of each topic, so that the top of the page is the whole story in brief. */
static void put_leads(FILE *out, const struct findings *findings, enum topic first, enum topic last)
{
	const struct finding *items = findings->list.items;

	for (size_t i = 0, count = findings->list.count; i < count; i++) {
		enum topic topic = items[i].topic;
		bool more = topic == TOPIC_LEAK && i + 1 < count && items[i + 1].topic == topic;

		if (topic < first || topic > last ||
		    (i && items[i - 1].topic == topic && topic != TOPIC_TEST))
			continue;
		page_text(out, "<p>", items[i].title,
			  more ? " <em>(more leaks below)</em></p>\n" : "</p>\n");
		put_place(out, &items[i], more ? &items[i + 1] : items + count);
	}
}

static void put_header(FILE *out, const json_t *report, const struct findings *findings)
{
	auto_free char *verdict = phrase_verdict(report);
	auto_free char *name = phrase_clipped(text_or(report, "name", ""));

	page_text(out, "<title>", verdict, ": ");
	page_text(out, "", name, "</title>\n</head>\n<body>\n");
	fprintf(out, "<header class=%s>", page_tone(report));
	page_text(out, "<h1>", verdict, "</h1>");
	page_text(out, "<p class=name>", name, "</p>\n");
	put_leads(out, findings, TOPIC_TEST, TOPIC_LEAK - 1);
	put_failed_spans(out, report);
	/* Beside a crash, a remark on starvation would read as its cause. */
	put_leads(out, findings, TOPIC_LEAK,
		  number(report, "command_exit") > 128 ? last_cause(report) : TOPIC_STARVATION);
	fputs("</header>\n", out);
}

static void put_totals(FILE *out, const json_t *report)
{
	json_auto_t *totals = phrase_totals(report);
	const json_t *text;
	const char *label;

	fputs("<section><h2>Totals</h2>\n", out);
	page_wall_split(out, report);
	fputs("<dl>", out);
	json_object_foreach(totals, label, text)
		fprintf(out, "<dt>%s</dt><dd>%s</dd>", label, json_string_value(text));
	fputs("</dl></section>\n", out);
}

static void put_footer(FILE *out, const json_t *report)
{
	const json_t *host = field(report, "host");
	time_t started = (time_t)(number(report, "started_unix_ns") / SECOND);
	char date[64];
	struct tm parts;

	page_text(out, "<footer>bursar ", text_or(host, "bursar", ""), "");
	if (text_or(host, "kernel", nullptr))
		page_text(out, " &middot; Linux ", text_or(host, "kernel", ""), "");
	if (has_number(host, "cpus"))
		fprintf(out, " &middot; %s", say_many(number(host, "cpus"), "CPU").text);
	if (started && strftime(date, sizeof(date), "%F %T UTC", gmtime_r(&started, &parts)))
		fprintf(out, " &middot; %s", date);
	fputs("</footer>\n</body>\n</html>\n", out);
}

static void put_soak(FILE *out, const json_t *report)
{
	auto_free char *table = view_render(view_soak, report);

	if (!*table)
		return;
	fputs("<section><h2>Growth, by scenario</h2>\n<pre>", out);
	put_markup_lines(out, table);
	fputs("</pre></section>\n", out);
}

void page_begin(FILE *out)
{
	fprintf(out,
		"<!DOCTYPE html>\n<html lang=en>\n<head>\n<meta charset=utf-8>\n"
		"<meta http-equiv=Content-Security-Policy "
		"content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
		"<meta name=viewport content='width=device-width, initial-scale=1'>\n"
		"<style>\n%s</style>\n",
		page_style);
}

void view_html(FILE *out, const json_t *report)
{
	auto_findings struct findings findings = findings_of(report, FINDINGS_FULL);

	page_begin(out);
	put_header(out, report, &findings);
	put_topic(out, &findings, TOPIC_BUDGET, "Budget");
	put_topic(out, &findings, TOPIC_DEATH, "Deaths");
	put_topic(out, &findings, TOPIC_HANG, "What each thread was doing");
	put_topic(out, &findings, TOPIC_LEAK, "Leaks, by stack");
	put_topic(out, &findings, TOPIC_UNMEASURED, "Gaps");
	put_totals(out, report);
	page_timeline(out, report);
	put_soak(out, report);
	page_spans(out, report);
	fputs("<div class=pair>", out);
	page_causes(out, report);
	page_histogram(out, report);
	fputs("</div>\n", out);
	page_process_tree(out, report);
	put_topic(out, &findings, TOPIC_NOTE, "Notes");
	put_footer(out, report);
}

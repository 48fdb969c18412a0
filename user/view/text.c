/* The summary. No line starts with a name, which a CI runner could take for a command. */
#include "view/commands.h"
#include "view/escape.h"
#include "view/fields.h"
#include "view/findings.h"
#include "view/frames.h"
#include "view/heaviest.h"
#include "view/phrases.h"
#include "view/processes.h"
#include "view/span_list.h"
#include "view/views.h"

/* Past this many lines, a finding gets its title, one detail and one line of frames. */
#define SCREEN_LINES 25
#define FRAMES_IN_LINE 3

static void put_stack(FILE *out, const json_t *stack, size_t frames, int indent)
{
	auto_lines struct stack_lines lines = stack_lines_of(stack, frames);

	vec_foreach(line, &lines.list)
		put_line(out, "%*s%s", indent, "", line->text);
}

void view_stack(FILE *out, const json_t *stack, int indent)
{
	put_stack(out, stack, FRAMES_BRIEF, indent);
}

void finding_put_body(FILE *out, const struct finding *finding, int indent)
{
	vec_foreach(detail, &finding->details)
		put_line(out, "%*s- %s", indent, "", *detail);
	put_stack(out, finding->stack, finding->frames, indent + 2);
}

void finding_put(FILE *out, const struct finding *finding, int indent)
{
	put_line(out, "%*s%s", indent, "", finding->title);
	finding_put_body(out, finding, indent + 2);
}

static void put_problems(FILE *out, const json_t *subject, size_t most, int indent)
{
	auto_findings struct findings findings = findings_of(subject, most);

	vec_foreach(finding, &findings.list)
		if (finding_is_problem(finding) ||
		    (finding->topic == TOPIC_STARVATION && span_failed(subject)))
			finding_put(out, finding, indent);
}

void view_problems(FILE *out, const json_t *report)
{
	put_problems(out, report, FINDINGS_BRIEF, 0);
}

static void put_headline(FILE *out, const json_t *report)
{
	auto_free char *verdict = phrase_verdict(report);
	auto_free char *name = phrase_clipped(text_or(report, "name", ""));

	put_line(out, "bursar: %s%s%s%s", verdict,
		 is_only_recorded(report) && !is_warning(report) ? " (only recorded)" : "",
		 *name ? ": " : "", name);
}

static void put_totals(FILE *out, const json_t *report)
{
	json_auto_t *totals = phrase_totals(report);
	const json_t *text;
	const char *label;

	json_object_foreach(totals, label, text)
		put_line(out, "  %-7s %s", label, json_string_value(text));
}

static void put_processes(FILE *out, const json_t *report)
{
	const json_t *top[TOP_PROCESSES];
	size_t count = top_processes(report, top);

	if (!count)
		return;
	fputc('\n', out);
	for_each_column(column, 0, report, true)
		fprintf(out, " %8s ", process_columns[column].label);
	fputs(" command\n", out);
	for (size_t i = 0; i < count; i++) {
		for_each_column(column, 0, report, true)
			fprintf(out, " %8s ", process_cell(top[i], column).text);

		auto_free char *command = phrase_command_line(top[i]);

		put_line(out, " %s", command);
	}

	auto_free char *totals = phrase_command_totals(report);

	if (totals)
		put_line(out, "  By command: %s", totals);
}

/* The part of the summary that says what went wrong. */
struct screen {
	FILE *out;
	size_t lines;
	bool after_block; /* the last finding had a stack */
};

static void put_briefly(FILE *out, const struct finding *finding, int indent)
{
	auto_lines struct stack_lines lines = stack_lines_of(finding->stack, finding->frames);
	auto_free char *place = nullptr;
	size_t told = 0;

	vec_foreach(line, &lines.list) {
		if (!line->is_source || told++ >= FRAMES_IN_LINE)
			continue;

		auto_free char *before = place;

		place = format_string("%s%s%s", before ?: "", before ? ", " : "", line->text);
	}
	put_line(out, "%*s%s", indent, "", finding->title);
	if (finding->details.count)
		put_line(out, "%*s- %s%s", indent + 2, "", finding->details.items[0],
			 finding->details.count > 1 ? ", ..." : "");
	if (place)
		put_line(out, "%*s%s", indent + 4, "", place);
	else if (finding->topic != TOPIC_HANG)
		put_stack(out, finding->stack, 2, indent + 4);
}

static void put_topics(struct screen *screen, const struct findings *findings, enum topic first,
		       enum topic last, int indent)
{
	vec_foreach(finding, &findings->list) {
		if (finding->topic < first || finding->topic > last)
			continue;

		bool brief = screen->lines >= SCREEN_LINES &&
			     (finding->topic == TOPIC_LEAK || finding->stack);

		if (screen->after_block && !brief)
			fputc('\n', screen->out);

		auto_free char *text = nullptr;
		FILE *out = open_text(&text);

		(brief ? put_briefly : finding_put)(out, finding, indent);
		fclose(out);
		fputs(text, screen->out);
		screen->lines += screen->after_block;
		for (const char *at = text; *at; at++)
			screen->lines += *at == '\n';
		screen->after_block = finding->frames && json_array_size(finding->stack);
	}
}

static void put_spans(struct screen *screen, const json_t *report, const struct span_list *spans,
		      bool failures)
{
	vec_foreach(it, &spans->list) {
		if ((it->gravity >= GRAVITY_STARVED) != failures)
			continue;

		json_auto_t *span = list_get(field(report, "spans"), it->index);
		auto_findings struct findings findings = findings_of(span, FINDINGS_IN_SPAN);
		auto_free char *verdict = phrase_verdict(span);

		if (screen->after_block)
			fputc('\n', screen->out);
		screen->after_block = false;
		screen->lines++;
		put_line(screen->out, "  Span %s: %s", text_or(span, "name", "?"), verdict);
		put_topics(screen, &findings, TOPIC_TEST, TOPIC_STARVATION, 4);
		screen->after_block = findings.list.count;
	}
}

/* Up to the topic `last`. A test framework has told of its failures, so those come last. */
static char *render_causes(const json_t *report, const struct findings *findings, enum topic last)
{
	auto_span_list struct span_list spans = spans_to_tell(report, FAILED_SPANS_BRIEF);
	double omitted = number(field(report, "spans_omitted"), "failed");
	char *text;
	struct screen screen = { .out = open_text(&text) };

	put_topics(&screen, findings, TOPIC_TEST, TOPIC_LEAK - 1, 2);
	put_spans(&screen, report, &spans, false);
	put_topics(&screen, findings, TOPIC_LEAK, last, 2);
	put_spans(&screen, report, &spans, true);
	if (spans.untold)
		fprintf(screen.out, "  And %zu more; the JSON and JUnit reports list them.\n",
			spans.untold);
	if (omitted > 0)
		fprintf(screen.out, "  And %.0f more that the report has no room to list.\n",
			omitted);
	fclose(screen.out);
	return text;
}

void view_text(FILE *out, const json_t *report)
{
	auto_findings struct findings findings = findings_of(report, FINDINGS_BRIEF);
	enum topic last = last_cause(report);
	auto_free char *causes = render_causes(report, &findings, last);
	size_t remarks = 0;

	put_headline(out, report);
	if (*causes)
		fprintf(out, "%s\n", causes);
	put_totals(out, report);
	view_soak(out, report);
	vec_foreach(finding, &findings.list) {
		if (finding->topic <= last)
			continue;
		if (!remarks++)
			fputc('\n', out);
		finding_put(out, finding, 2);
	}
	heaviest_text(out, report);
	/* Who used the CPU says nothing about a job that slept. */
	if (text_is(field(report, "hang"), "kind", "hang"))
		return;
	put_processes(out, report);
}

/* Markdown. A blank line always ends a whole block, so the text can be cut at any of them. */
#include "view/commands.h"
#include "view/escape.h"
#include "view/fields.h"
#include "view/findings.h"
#include "view/heaviest.h"
#include "view/phrases.h"
#include "view/processes.h"
#include "view/span_list.h"
#include "view/views.h"

static void put_heading(FILE *out, const char *lead, const json_t *subject)
{
	auto_free char *verdict = phrase_verdict(subject);
	auto_free char *name = phrase_clipped(text_or(subject, "name", ""));

	fprintf(out, "%s: ", lead);
	put_markdown(out, verdict);
	if (*name) {
		fputs(": ", out);
		put_markdown(out, name);
	}
	fputs("\n\n", out);
}

static void put_totals(FILE *out, const json_t *report)
{
	json_auto_t *totals = phrase_totals(report);
	const json_t *text;
	const char *label;

	json_object_foreach(totals, label, text)
		fprintf(out, "- **%s** %s\n", label, json_string_value(text));
	fputc('\n', out);
}

/* Every line in the fence starts with our own words, so no name can close it. */
static void put_findings(FILE *out, const struct findings *findings, enum topic first,
			 enum topic last)
{
	vec_foreach(finding, &findings->list) {
		const char *weight = finding->topic == TOPIC_NOTE ? "" : "**";

		if (finding->topic < first || finding->topic > last)
			continue;
		fputs(weight, out);
		put_markdown(out, finding->title);
		fprintf(out, "%s\n", weight);
		if (finding->details.count || json_array_size(finding->stack)) {
			fputs("```text\n", out);
			finding_put_body(out, finding, 0);
			fputs("```\n", out);
		}
		fputc('\n', out);
	}
}

static void put_spans(FILE *out, const json_t *report, const struct span_list *spans, size_t from,
		      size_t to)
{
	for (size_t i = from; i < to && i < spans->list.count; i++) {
		json_auto_t *span = list_get(field(report, "spans"), spans->list.items[i].index);
		auto_findings struct findings findings = findings_of(span, FINDINGS_IN_SPAN);

		put_heading(out, "### Span", span);
		put_findings(out, &findings, TOPIC_TEST, TOPIC_NOTE);
	}
}

static void put_processes(FILE *out, const json_t *report)
{
	const json_t *top[TOP_PROCESSES];
	size_t count = top_processes(report, top);

	if (!count)
		return;
	fputs("| command |", out);
	for_each_column(column, 0, report, true)
		fprintf(out, " %s |", process_columns[column].label);
	fputs("\n|---|", out);
	for_each_column(column, 0, report, true)
		fputs("--:|", out);
	for (size_t i = 0; i < count; i++) {
		auto_free char *command = phrase_command_line(top[i]);

		fputs("\n| ", out);
		put_markdown(out, command);
		for_each_column(column, 0, report, true)
			fprintf(out, " | %s", process_cell(top[i], column).text);
		fputs(" |", out);
	}

	auto_free char *totals = phrase_command_totals(report);

	if (totals) {
		fputs("\n\nBy command: ", out);
		put_markdown(out, totals);
	}
	fputs("\n\n", out);
}

/* Indented as a code block, which no name can end. */
static void put_soak(FILE *out, const json_t *report)
{
	auto_free char *table = view_render(view_soak, report);
	char *rest;

	for (char *line = strtok_r(table, "\n", &rest); line; line = strtok_r(nullptr, "\n", &rest))
		fprintf(out, "  %s\n%s", line, *rest ? "" : "\n");
}

void view_markdown(FILE *out, const json_t *report)
{
	auto_findings struct findings findings = findings_of(report, FINDINGS_BRIEF);
	auto_span_list struct span_list spans = spans_to_tell(report, FINDINGS_FULL);

	put_heading(out, "## bursar", report);
	put_findings(out, &findings, TOPIC_TEST, last_cause(report));
	put_spans(out, report, &spans, 0, FAILED_SPANS_BRIEF);
	if (spans.list.count)
		fputs("### Totals\n\n", out);
	put_totals(out, report);
	put_findings(out, &findings, last_cause(report) + 1, TOPIC_NOTE);
	put_soak(out, report);
	heaviest_markdown(out, report);
	put_processes(out, report);
	put_spans(out, report, &spans, FAILED_SPANS_BRIEF, SIZE_MAX);
	if (spans.untold)
		fprintf(out, "And %zu more spans that are not ok.\n\n", spans.untold);
}

/* Markdown. A blank line always ends a whole block, so the text can be cut at any of them. */
#include "view/commands.h"
#include "view/escape.h"
#include "view/fields.h"
#include "view/findings.h"
#include "view/phrases.h"
#include "view/processes.h"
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
static void put_findings(FILE *out, const json_t *subject, size_t most)
{
	auto_findings struct findings findings = findings_of(subject, most);

	vec_foreach(finding, &findings.list) {
		const char *weight = finding->topic == TOPIC_NOTE ? "" : "**";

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

static void put_failed_spans(FILE *out, const json_t *spans)
{
	size_t i, failed = 0;

	list_foreach(spans, i, span) {
		if (span_failed(span) && ++failed <= FINDINGS_FULL) {
			put_heading(out, "### Span", span);
			put_findings(out, span, FINDINGS_IN_SPAN);
		}
	}
	if (failed > FINDINGS_FULL)
		fprintf(out, "And %zu more spans that are not ok.\n\n", failed - FINDINGS_FULL);
}

static void put_processes(FILE *out, const json_t *report)
{
	const json_t *top[TOP_PROCESSES];
	size_t count = top_processes(report, top);

	if (!count)
		return;
	fputs("| command |", out);
	for (size_t column = 0; column < PROCESS_COLUMNS; column++)
		fprintf(out, " %s |", process_columns[column].label);
	fputs("\n|---|", out);
	for (size_t column = 0; column < PROCESS_COLUMNS; column++)
		fputs("--:|", out);
	for (size_t i = 0; i < count; i++) {
		auto_free char *command = phrase_command_line(top[i]);

		fputs("\n| ", out);
		put_markdown(out, command);
		for (size_t column = 0; column < PROCESS_COLUMNS; column++)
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

	for (char *line = strtok_r(table, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
		fprintf(out, "  %s\n%s", line, *rest ? "" : "\n");
}

void view_markdown(FILE *out, const json_t *report)
{
	put_heading(out, "## bursar", report);
	put_totals(out, report);
	put_findings(out, report, FINDINGS_BRIEF);
	put_soak(out, report);
	put_processes(out, report);
	put_failed_spans(out, field(report, "spans"));
}

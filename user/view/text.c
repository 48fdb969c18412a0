/* The summary. No line starts with a name, which a CI runner could take for a command. */
#include "view/commands.h"
#include "view/escape.h"
#include "view/fields.h"
#include "view/findings.h"
#include "view/frames.h"
#include "view/phrases.h"
#include "view/processes.h"
#include "view/views.h"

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
		 is_only_recorded(report) ? " (only recorded)" : "", *name ? ": " : "", name);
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
	for (size_t column = 0; column < PROCESS_COLUMNS; column++)
		fprintf(out, " %8s ", process_columns[column].label);
	fputs(" command\n", out);
	for (size_t i = 0; i < count; i++) {
		for (size_t column = 0; column < PROCESS_COLUMNS; column++)
			fprintf(out, " %8s ", process_cell(top[i], column).text);

		auto_free char *command = phrase_command_line(top[i]);

		put_line(out, " %s", command);
	}

	auto_free char *totals = phrase_command_totals(report);

	if (totals)
		put_line(out, "  By command: %s", totals);
}

static void put_failed_spans(FILE *out, const json_t *report)
{
	double omitted = number(field(report, "spans_omitted"), "failed");
	size_t i, failed = 0;

	list_foreach(field(report, "spans"), i, span) {
		if (!span_failed(span) || ++failed > FAILED_SPANS_BRIEF)
			continue;

		auto_free char *verdict = phrase_verdict(span);

		fputc('\n', out);
		put_line(out, "  Span %s: %s", text_or(span, "name", "?"), verdict);
		put_problems(out, span, FINDINGS_IN_SPAN, 4);
	}
	if (failed > FAILED_SPANS_BRIEF)
		fprintf(out, "\n  And %zu more; the JSON and JUnit reports list them.\n",
			failed - FAILED_SPANS_BRIEF);
	if (omitted > 0)
		fprintf(out, "\n  And %.0f more that the report has no room to list.\n", omitted);
}

void view_text(FILE *out, const json_t *report)
{
	auto_findings struct findings findings = findings_of(report, FINDINGS_BRIEF);

	put_headline(out, report);
	put_totals(out, report);
	vec_foreach(finding, &findings.list) {
		if (finding == findings.list.items || finding[-1].topic != finding->topic ||
		    finding[-1].details.count || json_array_size(finding[-1].stack))
			fputc('\n', out);
		finding_put(out, finding, 2);
	}
	view_soak(out, report);
	put_failed_spans(out, report);
	put_processes(out, report);
}

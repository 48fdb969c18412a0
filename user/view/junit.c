/* JUnit XML: one test case for the run, and one for each span. */
#include "base/clock.h"
#include "view/escape.h"
#include "view/fields.h"
#include "view/findings.h"
#include "view/phrases.h"
#include "view/views.h"

/* The element that marks a case as not passed, or nullptr. */
static const char *outcome(const json_t *subject)
{
	if (span_skipped(subject))
		return "skipped";
	if (!span_failed(subject) || is_only_recorded(subject))
		return nullptr;
	return text_is(subject, "verdict", "incomplete") ? "error" : "failure";
}

static void put_attribute(FILE *out, const char *name, const char *value)
{
	fprintf(out, " %s=\"", name);
	put_markup(out, value);
	fputc('"', out);
}

static char *phrase_message(const json_t *subject)
{
	auto_findings struct findings findings = findings_of(subject, 1);

	vec_foreach(finding, &findings.list)
		if (finding->topic != TOPIC_TEST && finding_is_problem(finding) &&
		    span_failed(subject) && !text_is(subject, "verdict", "failed"))
			return take(finding->title);
	return phrase_verdict(subject);
}

static void put_case(FILE *out, const json_t *subject, const char *class, const char *name,
		     view_fn *explain)
{
	const char *element = outcome(subject);
	auto_free char *text = view_render(explain, subject);

	fputs("    <testcase", out);
	put_attribute(out, "classname", class);
	put_attribute(out, "name", name);
	fprintf(out, " time=\"%.6f\"", number(subject, "wall_ns") / SECOND);
	if (!element && !*text) {
		fputs("/>\n", out);
		return;
	}
	fprintf(out, ">\n      <%s", element ? element : "system-out");
	if (element) {
		auto_free char *message = phrase_message(subject);

		if (!span_skipped(subject))
			put_attribute(out, "type", text_or(subject, "verdict", "unknown"));
		put_attribute(out, "message", message);
	}
	fputc('>', out);
	put_markup_lines(out, text);
	fprintf(out, "</%s>\n    </testcase>\n", element ? element : "system-out");
}

/* Only hashes are kept, since 100,000 names would be a third of a run's memory. */
struct seen_name {
	uint64_t hash, count;
};

/* GitLab and others keep one case of each name, which could hide the instance that failed. */
static char *distinct_name(struct seen_name *seen, size_t slots, const char *name)
{
	uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */

	for (const char *at = name; *at; at++)
		hash = (hash ^ (unsigned char)*at) * 0x100000001b3;

	size_t slot = hash % slots;

	while (seen[slot].count && seen[slot].hash != hash)
		slot = (slot + 1) % slots;
	seen[slot].hash = hash;
	return seen[slot].count++ ? format_string("%s (instance %lu)", name, seen[slot].count)
				  : must(strdup(name));
}

static char *count_cases(const json_t *report)
{
	size_t failures = 0, errors = 0, skipped = 0, spans = list_size(field(report, "spans"));

	for (size_t i = 0; i <= spans; i++) {
		json_auto_t *span = list_get(field(report, "spans"), i);
		const char *element = outcome(span ?: report);

		if (span_skipped(span))
			skipped++;
		else if (element)
			*(strcmp(element, "error") ? &failures : &errors) += 1;
	}
	return format_string(
		" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" skipped=\"%zu\" time=\"%.6f\">\n",
		spans + 1, failures, errors, skipped, number(report, "wall_ns") / SECOND);
}

void view_junit(FILE *out, const json_t *report)
{
	auto_free char *name = phrase_clipped(text_or(report, "name", "run"));
	auto_free char *counts = count_cases(report);
	size_t slots = 2 * list_size(field(report, "spans")) + 1;
	auto_free struct seen_name *seen = must(calloc(slots, sizeof(*seen)));
	size_t i;

	fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"bursar\"", out);
	fputs(counts, out);
	fputs("  <testsuite", out);
	put_attribute(out, "name", name);
	fputs(counts, out);
	put_case(out, report, "bursar", name, view_text);
	list_foreach(field(report, "spans"), i, span) {
		auto_free char *instance =
			distinct_name(seen, slots, text_or(span, "name", "span"));

		put_case(out, span, "bursar.spans", instance, view_problems);
	}
	fputs("  </testsuite>\n</testsuites>\n", out);
}

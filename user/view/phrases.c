#include "view/commands.h"
#include "view/phrases.h"

#include "base/memory.h"
#include "judge/resource.h"
#include "view/counters.h"
#include "view/fields.h"
#include "view/figures.h"
#include "view/known.h"
#include "view/views.h"

#define NOTABLE_STALL_NS 1e8

#define CLIP_BYTES 200

const struct wall_part wall_parts[WALL_PARTS] = {
	{ "running_ns", "running" },
	{ "waiting_ns", "waiting for a CPU" },
	{ "io_ns", "in disk I/O" },
	{ "blocked_ns", "asleep" },
};

char *phrase_clipped(const char *text)
{
	size_t length = strnlen(text, CLIP_BYTES);

	while (length && (text[length] & 0xc0) == 0x80)
		length--;
	return format_string("%.*s%s", (int)length, text, text[length] ? "..." : "");
}

char *phrase_verdict(const json_t *subject)
{
	const char *budget = text_or(field(subject, "budget"), "exceeded", nullptr);

	if (text_is(subject, "verdict", "over_budget"))
		return budget ? format_string("over its %s budget", budget)
			      : format_string("over budget");
	if (text_is(subject, "verdict", "failed") && number(subject, "command_exit") > 0)
		return format_string("failed with status %.0f", number(subject, "command_exit"));
	if (text_is(subject, "verdict", "leak"))
		return format_string("leaks found%s",
				     is_warning(subject) ? " (only a warning)" : "");
	if (span_skipped(subject) || span_unfinished(subject))
		return format_string("%s", span_skipped(subject) ? "skipped" : "unfinished");
	return format_string("%s", text_or(subject, "verdict", "no verdict"));
}

char *phrase_process(const json_t *row)
{
	auto_free char *comm = phrase_command(row, "a process");

	if (number(row, "pid") > 0)
		return format_string("%s (pid %.0f)", comm, number(row, "pid"));
	return format_string("%s", comm);
}

char *phrase_thread(const json_t *row)
{
	const char *script = text_or(row, "script", nullptr);

	if (number(row, "tid") > 0 && number(row, "tid") != number(row, "pid"))
		return format_string("%s (tid %.0f of pid %.0f%s%s)", text_or(row, "comm", "?"),
				     number(row, "tid"), number(row, "pid"), script ? ", " : "",
				     script ?: "");
	return phrase_process(row);
}

char *phrase_culprit(const json_t *culprit)
{
	const char *comm = text_or(culprit, "comm", "other users' processes");
	const char *cgroup = text_or(culprit, "cgroup", "/");

	return strcmp(cgroup, "/") != 0 ? format_string("%s in %s", comm, cgroup)
					: format_string("%s", comm);
}

/* Starts the next item of a list. */
static FILE *next_item(FILE *out, int *items)
{
	fputs((*items)++ ? ", " : "", out);
	return out;
}

static void put_wall(FILE *out, const json_t *report)
{
	const char *separator = ":";
	double wall = number(report, "wall_ns");

	if (!has_number(report, "wall_ns"))
		return;
	fputs(say_duration(wall).text, out);
	for (size_t i = 0; i < WALL_PARTS; i++) {
		double part = number(field(report, "wall_split"), wall_parts[i].key);

		if (share(part, wall) < 0.005)
			continue;
		fprintf(out, "%s %s %s", separator, say_duration(part).text, wall_parts[i].label);
		separator = ",";
	}
	if (number(report, "stopped_ns") > 0)
		fprintf(out, " (%s of it stopped)",
			say_duration(number(report, "stopped_ns")).text);
}

static void put_stall(FILE *out, const json_t *report)
{
	if (number(report, "longest_stall_ns") >= NOTABLE_STALL_NS)
		fprintf(out, "%s without progress at the longest",
			say_duration(number(report, "longest_stall_ns")).text);
}

static void put_cpu(FILE *out, const json_t *report)
{
	double limit = number(field(field(report, "budget"), "limits"), "cpu");

	if (!has_number(report, "cpu_ns"))
		return;
	fprintf(out, "%s used", say_duration(number(report, "cpu_ns")).text);
	if (limit > 0)
		fprintf(out, " (budget %s)", say_duration(limit).text);
	if (has_number(report, "wait_ns"))
		fprintf(out, ", %s waited", say_duration(number(report, "wait_ns")).text);
	if (number(field(report, "threads"), "peak") > 1)
		fputs(", summed over threads", out);
}

static void put_peaks(FILE *out, const json_t *report)
{
	const json_t *rss = field(report, "rss");
	int items = 0;

	for (int i = LEVEL_COUNT; i--;) {
		const struct resource_class *class = &resource_classes[counter_classes[i].kind];
		const json_t *counts = field(report, class->plural);

		if (has_number(counts, "peak"))
			fputs(say_many(number(counts, "peak"), class->noun).text,
			      next_item(out, &items));
	}
	if (has_number(rss, "peak_bytes"))
		fprintf(next_item(out, &items), "%s resident",
			say_size(number(rss, "peak_bytes")).text);
}

static void put_made(FILE *out, const json_t *report)
{
	int items = 0;

	for (int i = LEVEL_COUNT; i--;) {
		const struct counter_class *it = &counter_classes[i];
		const struct resource_class *class = &resource_classes[it->kind];
		double made = number(field(report, class->plural), it->made_key);

		if (made > 0)
			fprintf(next_item(out, &items), "%s %s", say_many(made, class->noun).text,
				it->verb);
	}
}

static void put_kinds_checked(FILE *out, const json_t *leaks)
{
	int items = 0;

	for_each_kind(kind) {
		const json_t *list = field(leaks, resource_classes[kind].plural);

		if (!list || json_is_null(list))
			continue;
		fputs(items ? "" : " (looked at ", out);
		fputs(resource_classes[kind].plural, next_item(out, &items));
	}
	fputs(items ? ")" : "", out);
}

static void put_leak_check(FILE *out, const json_t *report)
{
	const json_t *leaks = field(report, "leaks");
	double found = (double)list_size(field(leaks, "gauges"));

	if (!json_is_object(leaks))
		return;
	for_each_kind(kind)
		found += (double)list_size(field(leaks, resource_classes[kind].plural)) +
			 number(field(leaks, "omitted"), resource_classes[kind].plural);
	fputs(found > 0 ? say_count(found).text : "none", out);
	fputs(field(leaks, "known")			 ? " new"
	      : text_is(report, "verdict", "incomplete") ? " seen"
							 : " found",
	      out);
	if (list_size(field(report, "spans")))
		fputs(" at exit", out);
	if (number(leaks, "excused") > 0)
		fprintf(out, ", %s excused by rules", say_count(number(leaks, "excused")).text);
	if (found <= 0)
		put_kinds_checked(out, leaks);
}

static void put_spans(FILE *out, const json_t *report)
{
	static const char *const outcomes[] = { "ok", "failed", "over_budget", "leak",
						"incomplete" };
	static const char *const words[] = { "ok",	   "failed",	 "over budget", "leaked",
					     "not judged", "unfinished", "skipped" };
	const json_t *omitted = field(report, "spans_omitted");
	double counts[ARRAY_SIZE(words)] = { number(omitted, "ok"), number(omitted, "failed") };
	int items = 0;
	size_t i;

	list_foreach(field(report, "spans"), i, span) {
		size_t outcome = 0;

		while (outcome + 1 < ARRAY_SIZE(outcomes) &&
		       !text_is(span, "verdict", outcomes[outcome]))
			outcome++;
		counts[span_skipped(span) ? ARRAY_SIZE(words) - 1
					  : outcome + span_unfinished(span)]++;
	}
	for (i = 0; i < ARRAY_SIZE(words); i++)
		if (counts[i] > 0)
			fprintf(next_item(out, &items), "%s %s", say_count(counts[i]).text,
				words[i]);
}

json_t *phrase_totals(const json_t *report)
{
	static const struct {
		const char *label;
		view_fn *put;
	} lines[] = {
		{ "wall", put_wall },	  { "stall", put_stall },      { "CPU", put_cpu },
		{ "peak", put_peaks },	  { "in all", put_made },      { "I/O", put_io },
		{ "faults", put_paging }, { "leaks", put_leak_check }, { "known", put_known_total },
		{ "spans", put_spans },
	};
	json_t *totals = json_object();

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
		auto_free char *text = view_render(lines[i].put, report);

		if (*text)
			json_object_set_new(totals, lines[i].label, json_string(text));
	}
	return totals;
}

/* A span's outcome, as an entry of the report and as the reply to its client. */
#include <stdarg.h>

#include "base/clock.h"
#include "base/text.h"
#include "core/starvation.h"
#include "judge/json.h"
#include "spans/internal.h"
#include "view/fields.h"
#include "view/phrases.h"
#include "view/views.h"

/* Entries and leaks in one report. Past the first bound, only spans that say something get in. */
#define RECORDED_PLAIN_MAX 100000
#define RECORDED_MAX 200000
/* A clean span that waited this long for a CPU is worth its list of culprits. */
#define TELLING_WAIT (10 * MILLISECOND)

void span_note(struct span *span, bool unsure, const char *format, ...)
{
	auto_free char *sentence = NULL, *before = span->note;
	va_list args;

	va_start(args, format);
	if (vasprintf(&sentence, format, args) < 0)
		abort();
	va_end(args);
	span->note = before ? format_string("%s; %s", before, sentence) : take(sentence);
	span->unsure |= unsure;
}

static bool is_over(const struct span *span)
{
	return span->job && job_exceeded(span->job);
}

/* A budget that only reports counts too, since the client acts on it. */
static enum verdict span_verdict(const struct span *span)
{
	unsigned findings = found_if(is_over(span), FOUND_OVER_BUDGET) |
			    found_if(span->status, FOUND_FAILURE) |
			    found_if(leaks_count(span->scan.leaks), FOUND_LEAK) |
			    found_if(span->unsure, FOUND_UNCHECKED);

	if (!findings && span->reach == REACH_CHILD)
		findings = job_findings(span->job);
	return judge_findings(findings, 0).verdict;
}

static void put(json_t *entry, const char *key, json_t *value)
{
	json_object_set_new_nocheck(entry, key, value ?: json_null());
}

static json_t *amount(uint64_t value)
{
	return json_integer((json_int_t)value);
}

static void put_times(json_t *entry, const struct span *span)
{
	const struct books *books = &span->books;

	put(entry, "start_ns", amount(books->now - books->wall_ns - job_started(span->host->job)));
	put(entry, "wall_ns", amount(books->wall_ns));
	put(entry, "wall_split", wall_split_report(books));
	put(entry, "cpu_ns", amount(books->cpu_ns));
	put(entry, "wait_ns", amount(books->wait_ns));
	put(entry, "window_ns", span->options.window_ns ? amount(span->options.window_ns) : NULL);
	put(entry, "retries", json_boolean(span->options.retries));
}

/* Most spans are clean and have no budget, and a job's own report would double their cost. */
static json_t *report_if_telling(const struct span *span)
{
	if (!span->job || (span->overlap && !is_over(span)))
		return NULL;
	if (span->reach == REACH_CHILD || options_have_budget(&span->options) ||
	    span->growth_bytes || span->options.window_ns || span->status ||
	    leaks_count(span->scan.leaks) || span->books.wait_ns >= TELLING_WAIT)
		return job_report(span->job);
	return NULL;
}

json_t *span_entry(struct span *span)
{
	static const char *const shared[] = { "budget", "hang", "starvation", "unmeasured" };
	json_auto_t *report = report_if_telling(span);
	json_t *entry = json_object();

	put(entry, "name", json_text(span->options.name));
	put(entry, "id", amount(span->id));
	put(entry, "parent", span->parent_id ? amount(span->parent_id) : NULL);
	put(entry, "pid", amount(span->pid));
	put_times(entry, span);
	put(entry, "verdict", json_string(verdict_name(span_verdict(span))));
	put(entry, "leaks",
	    span->reach == REACH_CHILD ? json_incref(field(report, "leaks"))
				       : leaks_json(span->scan.leaks));
	for (size_t i = 0; i < ARRAY_SIZE(shared) && report; i++)
		put(entry, shared[i], json_incref(field(report, shared[i])));
	if (span->command_ended)
		put(entry, "command_exit", amount(span->status));
	if (span->note || span->skipped)
		put(entry, "note", json_text(span->note ?: "it was skipped, and not checked"));
	return entry;
}

static size_t count_leaks(const json_t *entry)
{
	const json_t *list;
	const char *kind;
	size_t count = 0;

	json_object_foreach(field(entry, "leaks"), kind, list)
		count += json_array_size(list);
	return count;
}

static char *describe(const json_t *entry)
{
	auto_free char *verdict = phrase_verdict(entry);
	auto_free char *problems = view_render(view_problems, entry, NULL);

	return format_string("bursar: %s: %s\n%s", verdict, text_or(entry, "name", ""), problems);
}

static bool was_killed(const struct span *span)
{
	return is_over(span) && !span->options.report_only;
}

void span_answer(const struct span *span, const json_t *entry)
{
	if (span->abandoned)
		return;

	auto_wire struct wire_line reply = wire_start("ok");

	wire_add(&reply, "verdict", text_or(entry, "verdict", ""));
	wire_add_integer(&reply, "killed", was_killed(span));
	wire_add_integer(&reply, "leaks", (int64_t)count_leaks(entry));
	wire_add_integer(&reply, "wall_ns", (int64_t)span->books.wall_ns);
	wire_add_integer(&reply, "cpu_ns", (int64_t)span->books.cpu_ns);
	wire_add_integer(&reply, "wait_ns", (int64_t)span->books.wait_ns);
	if (span_failed(entry) || field(entry, "note")) {
		auto_free char *text = describe(entry);

		wire_add(&reply, "text", text);
	}
	if (span->wants_report && span->reach == REACH_CHILD) {
		json_auto_t *report = job_report(span->job);
		auto_free char *text = must(json_dumps(report, JSON_COMPACT));

		wire_add(&reply, "report", text);
	}
	client_reply(span->client, &reply);
}

/* A guard's kill, or a budget that is only reported, is for the client to act on. */
static void pass_verdict_up(const struct span *span, const json_t *entry)
{
	struct job *job = span->host->job;

	if (was_killed(span) && span->reach != REACH_CHILD)
		job_span_killed(job, job_exceeded(span->job));
	if (text_is(entry, "verdict", "leak"))
		job_span_leaked(job);
	if (text_is(entry, "verdict", "incomplete"))
		job_span_unjudged(job);
}

static void note_omission(struct host *host, bool has_window)
{
	bool *told = has_window ? &host->omitted_window : &host->omitted;

	if (!*told)
		job_unmeasured(host->job, has_window,
			       "the report had no room for %s; their clients got their verdicts",
			       has_window ? "some spans with a window" : "some spans");
	*told = true;
}

void span_record(const struct span *span, json_t *entry)
{
	struct host *host = span->host;
	bool has_window = has_number(entry, "window_ns");

	pass_verdict_up(span, entry);
	if (host->recorded <
	    (has_window || span_failed(entry) ? RECORDED_MAX : RECORDED_PLAIN_MAX)) {
		host->recorded += 1 + count_leaks(entry);
		job_add_span(host->job, entry);
	} else {
		note_omission(host, has_window);
		json_decref(entry);
	}
}

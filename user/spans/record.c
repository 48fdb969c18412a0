/* A span's outcome, as an entry of the report and as the reply to its client. */
#include <string.h>

#include "base/clock.h"
#include "report/json.h"
#include "spans/internal.h"
#include "view/phrases.h"
#include "view/views.h"

/* Entries and leaks in one report. Past the first bound, only spans that say something get in. */
#define RECORDED_PLAIN_MAX 100000
#define RECORDED_MAX 200000
/* A clean span that waited this long for a CPU is worth its list of culprits. */
#define NOTABLE_WAIT (10 * MILLISECOND)

void span_note(struct span *span, bool unsure, const char *format, ...)
{
	va_list args;

	va_start(args, format);

	auto_free char *sentence = format_list(format, args), *before = span->note;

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
	unsigned findings =
		found_if(is_over(span), FOUND_OVER_BUDGET) | found_if(span->status, FOUND_FAILURE) |
		leaks_findings(span->scan.leaks) | found_if(span->unsure, FOUND_UNCHECKED);

	if (!findings && span->reach == REACH_CHILD)
		findings = job_findings(span->job);
	return judge_findings(findings, 0).verdict;
}

/* Most spans are clean and have no budget, and a diagnosis would treble their size. */
static bool needs_diagnosis(const struct span *span)
{
	if (!span->job || (span->overlap && !is_over(span)))
		return false;
	return span->reach == REACH_CHILD || options_have_budget(&span->options) ||
	       span->growth_bytes || span->options.window_ns || span->status ||
	       leaks_count(span->scan.leaks) || span->books.wait_ns >= NOTABLE_WAIT ||
	       job_had_shortage(span->job);
}

struct span_record span_entry(struct span *span)
{
	const struct report *own = needs_diagnosis(span) ? job_report_so_far(span->job) : nullptr;
	struct leaks *leaks =
		own && span->reach == REACH_CHILD && !span->judging ? own->leaks : span->scan.leaks;
	const struct books *books = &span->books;
	struct span_record entry = {
		.name = text_copy(span->options.name),
		.note = text_copy(span->note
					  ?: span->skipped ? "it was skipped, and not checked"
							   : nullptr),
		.id = span->id,
		.parent = span->parent_id,
		.pid = span->pid,
		.start_ns = books->now - books->wall_ns - job_started(span->scope->job),
		.wall_ns = books->wall_ns,
		.cpu_ns = books->cpu_ns,
		.wait_ns = books->wait_ns,
		.reclaim_cpu_ns = books->stalls.ns[STALL_RECLAIM_CPU],
		.window_ns = span->options.window_ns,
		.rss_bytes = books->rss_peak_bytes,
		.counters = books->counters,
		.counted = books->counted,
		.usage = usage_of(span),
		.retries = span->options.retries,
		.skipped = span->skipped,
		.unfinished = span->unfinished,
		.command_exit = span->command_ended ? span->status : -1,
		.verdict = span_verdict(span),
		.leaks = leaks_count(leaks) || leaks_known(leaks) ? leaks_hold(leaks) : nullptr,
		.diagnosis = span->deferral.entry.name ? span->deferral.entry.diagnosis
			     : own		       ? own->diagnosis
						       : nullptr,
	};

	memcpy(entry.state_ns, books->state_ns, sizeof(entry.state_ns));
	if (leaks)
		entry.check = (struct leak_check){ true, leaks->checks_gauges, leaks->kinds,
						   leaks->excused };
	if (entry.diagnosis)
		entry.diagnosis->references++;
	return entry;
}

char *span_describe(const struct span_record *entry)
{
	json_auto_t *stacks = json_object();
	json_auto_t *json = span_json(entry, (struct listing){ SIZE_MAX, stacks });
	auto_free char *verdict = phrase_verdict(json);
	auto_free char *problems = view_render(view_problems, json);

	return format_string("bursar: %s: %s\n%s", verdict, entry->name ?: "", problems);
}

static bool was_killed(const struct span *span)
{
	return is_over(span) && !span->options.report_only;
}

/* The parts of a reply that a worker renders. */
struct answer {
	struct wire_line reply;
	struct span_record entry;
	struct report *report; /* or nullptr */
};

static bool needs_text(const struct span_record *entry)
{
	return entry->verdict != VERDICT_OK || entry->note;
}

static void render(void *context)
{
	struct answer *answer = context;
	auto_report struct report *report = answer->report;

	if (needs_text(&answer->entry)) {
		auto_free char *text = span_describe(&answer->entry);

		wire_add(&answer->reply, "text", text);
	}
	if (report) {
		report_finish(report);

		auto_free char *text = report_text(report, REPORT_SENT_MAX);

		wire_add(&answer->reply, "report", text);
	}
	span_record_free(&answer->entry);
}

static void on_rendered(void *context, struct client *client)
{
	auto_free struct answer *answer = context;

	if (client)
		client_reply_and_free(client, &answer->reply);
	wire_free(&answer->reply);
}

void span_answer(struct span *span, const struct span_record *entry)
{
	if (span->abandoned)
		return;

	bool wants_report = span->wants_report && span->reach == REACH_CHILD;
	struct wire_line reply = wire_start("ok");
	/* A client that knows nothing of warnings passes the test. */
	bool warned =
		entry->verdict == VERDICT_LEAK && leaks_findings(entry->leaks) == FOUND_WARNING;

	wire_add(&reply, "verdict",
		 entry->deferred ? "deferred" : verdict_name(warned ? VERDICT_OK : entry->verdict));
	wire_add_integer(&reply, "killed", was_killed(span));
	wire_add_integer(&reply, "leaks", warned ? 0 : (int64_t)leaks_count(entry->leaks));
	if (warned)
		wire_add_integer(&reply, "warned", (int64_t)leaks_count(entry->leaks));
	if (leaks_known(entry->leaks))
		wire_add_integer(&reply, "known", (int64_t)leaks_known(entry->leaks));
	wire_add_integer(&reply, "wall_ns", (int64_t)span->books.wall_ns);
	wire_add_integer(&reply, "cpu_ns", (int64_t)span->books.cpu_ns);
	wire_add_integer(&reply, "wait_ns", (int64_t)span->books.wait_ns);
	if (!needs_text(entry) && !wants_report) {
		client_reply(span->client, &reply);
		wire_free(&reply);
		return;
	}

	struct answer *answer = must(malloc(sizeof(*answer)));

	*answer = (struct answer){ reply, *entry,
				   wants_report ? job_take_report(span->job) : nullptr };
	answer->entry.name = text_copy(entry->name);
	answer->entry.note = text_copy(entry->note);
	leaks_hold(entry->leaks);
	if (entry->diagnosis)
		entry->diagnosis->references++;
	span_wait(span, (struct wait_setup){ WORK_REPORT, .run = render, on_rendered, answer });
}

/* A guard's kill, or a budget that is only reported, is for the client to act on. */
static void pass_verdict_up(const struct span *span, const struct span_record *entry)
{
	struct job *job = span->scope->job;

	if (was_killed(span) && span->reach != REACH_CHILD)
		job_span_killed(job, job_exceeded(span->job));
	if (entry->verdict == VERDICT_LEAK)
		job_span_leaked(job, leaks_findings(entry->leaks) ?: FOUND_LEAK);
	if (entry->verdict == VERDICT_INCOMPLETE)
		job_span_unjudged(job);
}

static void note_omission(struct span_scope *scope, bool has_window)
{
	bool *told = has_window ? &scope->omitted_window : &scope->omitted;

	if (!*told)
		job_unmeasured(scope->job, has_window,
			       "the report had no room for %s; their clients got their verdicts",
			       has_window ? "some spans with a window" : "some spans");
	*told = true;
}

void span_record(const struct span *span, struct span_record *entry)
{
	struct span_scope *scope = span->scope;
	bool notable = entry->window_ns || entry->verdict != VERDICT_OK || entry->leaks;
	bool listed = scope->recorded < (notable ? RECORDED_MAX : RECORDED_PLAIN_MAX);

	pass_verdict_up(span, entry);
	scope->tolerated +=
		leaks_findings(entry->leaks) == FOUND_WARNING || leaks_have_moved(entry->leaks);
	if (listed) {
		scope->recorded += 1 + leaks_count(entry->leaks) + leaks_known(entry->leaks);
		span_tally_known(span, entry);
	} else {
		note_omission(scope, entry->window_ns);
	}
	job_add_span(scope->job, entry, listed);
}

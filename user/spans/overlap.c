/*
 * Process-wide spans that are open at once, neither inside the other. Nothing tells whose work a
 * thread is doing, so they share one account and one baseline, and are checked when the last ends.
 */
#include <string.h>
#include <sys/param.h>

#include "base/error.h"
#include "kernel/counters.h"
#include "kernel/enforcement.h"
#include "spans/internal.h"

#define MEMBERS_MAX 20000
#define NAMED_MAX 50

struct span *overlap_head(struct span *span)
{
	return span->overlap ? span->overlap->members.items[0] : span;
}

static bool overlaps(const struct span *other, const struct span *span)
{
	if (other->reach != REACH_PROCESS || other->proc.serial != span->proc.serial)
		return false;
	for (const struct span *outer = span->parent; outer; outer = outer->parent)
		if (outer == other)
			return other->overlap != nullptr;
	return true;
}

static void add(struct overlap *overlap, struct span *span)
{
	*vec_push(&overlap->members) = span;
	overlap->open += span->client != nullptr;
	span->overlap = overlap;
	if (span->job)
		job_stop(span->job);
}

static void overlap_free(struct overlap *overlap)
{
	vec_free(&overlap->members);
	free(overlap);
}

/* A process's open spans are a chain, outermost first, with at most one overlap at its foot. */
int overlap_join(struct span *span)
{
	struct overlap *overlap = nullptr, *inner = nullptr;
	struct span *other;

	TAILQ_FOREACH(other, &span->scope->open, link) {
		if (!overlaps(other, span))
			continue;
		if (other->overlap) {
			inner = other->overlap;
			break;
		}
		add(overlap = overlap ?: must(calloc(1, sizeof(*overlap))), other);
	}
	if (overlap && inner) {
		vec_foreach(member, &inner->members)
			add(overlap, *member);
		overlap_free(inner);
	}
	overlap = overlap ?: inner;
	if (!overlap)
		return 0;
	if (overlap->members.count >= MEMBERS_MAX)
		return fail(E2BIG, "at most %d spans can overlap without a break", MEMBERS_MAX);
	add(overlap, span);
	overlap->open++;
	span->account = overlap_head(span)->account;
	members_count(span->scope->core->engine, span->account);
	span->before = account_books(span->scope->core->engine, span->account);
	return 0;
}

static int64_t growth_of(const struct span *span)
{
	struct memory_use use;

	if (!span->growth_bytes || proc_read_memory(span->scope->core->engine, &span->proc, &use))
		return 0;
	return use.resident - span->baseline.resident_bytes;
}

void overlap_judge_budgets(struct span *span)
{
	const struct books *books = &span->books;
	const __u64 *counters = books->counters.of;
	const double scale = span->options.scale ?: job_scale(overlap_head(span)->job);
	const double used[BUDGET_COUNT] = {
		[BUDGET_CPU] = (double)books_budgeted_cpu_ns(books) / scale,
		[BUDGET_BLOCKED] = (double)books->state_ns[STATE_ASLEEP],
		[BUDGET_STALL] = (double)books->state_ns[STATE_ASLEEP],
		[BUDGET_WALL] = (double)books->wall_ns,
		[BUDGET_DEADLINE] = (double)books->wall_ns,
		[BUDGET_PROCS] = (double)books->levels[LEVEL_PROCS].peak,
		[BUDGET_RSS] = (double)growth_of(span) / scale,
		[BUDGET_WRITE] =
			(double)MIN(counters[COUNTER_STORAGE_WRITTEN], counters[COUNTER_WRITTEN]),
	};

	for (int budget = BUDGET_CPU; budget < BUDGET_COUNT; budget++) {
		uint64_t limit =
			budget == BUDGET_RSS ? span->growth_bytes : span->options.limit[budget];

		if (limit && used[budget] > (double)limit)
			span_note(span, true,
				  "the process passed this span's %s budget while other spans "
				  "overlapped it; run it alone to know whether that was its doing",
				  budget_name(budget));
	}
}

static bool awaits_check(const struct span *span)
{
	return !span->status && !span->skipped &&
	       (span->options.leaks || span->baseline.gauges.count);
}

static void set_text(const char **owned, const char *text)
{
	text_free(*owned);
	*owned = text_copy(text);
}

void overlap_defer(struct span *span)
{
	leaks_put(span->scan.leaks);
	span->scan = (struct leak_scan){};

	struct span_record entry = span_entry(span);

	entry.deferred = awaits_check(span) && entry.verdict == VERDICT_OK;
	if (entry.deferred)
		set_text(&entry.note, "it overlaps other spans of this process; the last of them "
				      "to end is checked for all");
	span_answer(span, &entry);
	span_record_free(&entry);
	span->overlap->open--;
	span_detach(span);
}

static char *name_members(const struct overlap *overlap)
{
	char *text;
	FILE *out = open_text(&text);

	for (size_t i = 0; i < overlap->members.count && i < NAMED_MAX; i++)
		fprintf(out, "%s%.200s", i ? ", " : "", overlap->members.items[i]->options.name);
	if (overlap->members.count > NAMED_MAX)
		fprintf(out, " and %zu more", overlap->members.count - NAMED_MAX);
	fclose(out);
	return text;
}

/* A gauge can be read only by the span that declared it. */
static void note_unread_gauges(struct span *member, const struct span *last)
{
	for (size_t i = 0; i < member->baseline.gauges.count; i++) {
		const struct gauge *before = &member->baseline.gauges.items[i];
		const struct gauge *after = gauges_find(&member->gauges, before->name);

		if (!gauges_find(&last->gauges, before->name) &&
		    (!after || after->value - before->value > before->tolerance))
			span_note(
				member, true,
				"its gauge %s was not checked, because '%.200s' overlapped it and "
				"ended last",
				before->name, last->options.name);
	}
}

/* The leaks get an entry of their own, since they are no single span's. */
static struct span_record shared_entry(struct span *last)
{
	auto_free char *names = name_members(last->overlap);
	auto_free char *note = format_string("these spans overlapped in one process, and any of "
					     "them may have leaked this: %s",
					     names);
	struct span_record entry = span_entry(last);

	entry.verdict = VERDICT_LEAK;
	set_text(&entry.note, note);
	return entry;
}

static void record_member(struct span *member, const struct span *last,
			  const struct leak_scan *scan)
{
	if (awaits_check(member) && leaks_count(scan->leaks))
		span_note(member, !scan->leaks->warn,
			  "it overlapped other spans, and one of them leaked");
	else if (awaits_check(member) && (!scan->leaks || scan->partial))
		span_note(member, true, "it overlapped other spans, which could not be checked");
	else if (awaits_check(member))
		member->scan.leaks = leaks_hold(scan->leaks);
	if (awaits_check(member) && member != last)
		note_unread_gauges(member, last);

	struct span_record entry = span_entry(member);

	span_record(member, &entry);
}

void overlap_conclude(struct span *last)
{
	struct overlap *overlap = last->overlap;
	struct leak_scan scan = last->scan;
	struct span_record entry = leaks_count(scan.leaks) ? shared_entry(last) : span_entry(last);

	span_answer(last, &entry);
	last->scan = (struct leak_scan){};
	vec_foreach(member, &overlap->members)
		record_member(*member, last, &scan);
	if (leaks_count(scan.leaks)) {
		set_text(&entry.name, OVERLAP_NAME);
		entry.id = ++last->scope->last_id;
		entry.window_ns = 0;
		span_record(last, &entry);
	} else {
		span_record_free(&entry);
	}
	leaks_put(scan.leaks);
	for (size_t i = overlap->members.count; i--;)
		span_free(overlap->members.items[i]);
	overlap_free(overlap);
}

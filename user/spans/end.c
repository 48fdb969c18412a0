/* The end of a span: close its books, look until it has settled, and give the verdict. */
#include <sched.h>
#include <signal.h>
#include <sys/param.h>

#include "base/arch.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "core/holdings.h"
#include "judge/shortage.h"
#include "kernel/counters.h"
#include "spans/internal.h"
#include "view/figures.h"

#define SWITCH_WAIT_MOST (100 * MICROSECOND)
/* After so many spans have waited in vain for leaks that fail nothing, others like them hurry. */
#define TOLERATED_WAITS_MAX 3
#define HURRIED_SETTLE (20 * MILLISECOND)

struct span *span_on(const struct client *client)
{
	struct span *span = client_state(client, span_abandon);

	if (!span)
		set_failure("no span is open on this connection");
	return span;
}

/* The caller's latest CPU time is booked when it goes to sleep for our reply. */
static void await_switch(const struct span *span)
{
	struct engine *engine = span->scope->core->engine;
	uint64_t give_up = now_ns() + SWITCH_WAIT_MOST;

	for_each_thread_of(thread, engine, &span->proc)
		while (thread->booked == span->account && now_ns() < give_up &&
		       thread_by_slot(engine, thread->slot).state == STATE_RUNNING)
			cpu_relax();
}

static struct books books_since(struct books books, const struct books *before)
{
	books.wall_ns -= before->wall_ns;
	books.cpu_ns -= MIN(books.cpu_ns, before->cpu_ns);
	books.wait_ns -= before->wait_ns;
	stalls_subtract(&books.stalls, &before->stalls);
	counters_subtract(&books.counters, &before->counters);
	for (int state = 0; state < STATE_COUNT; state++)
		books.state_ns[state] -= MIN(books.state_ns[state], before->state_ns[state]);
	return books;
}

static void begin_settling(struct span *span)
{
	span->settles_at_end = false;
	span->settle = settle_begin(span->options.settle_ns, now_ns(), settle_credit_update(span));
	/* Nothing of its own is left that could make a span dirty which is clean at first sight. */
	span->settle.clean_needed = 1;
}

void span_stop_work(struct span *span)
{
	struct engine *engine = span->scope->core->engine;

	if (span->phase != PHASE_WORKING)
		return;
	span->phase = PHASE_SETTLING;
	interrupt_end(span);
	await_switch(span);
	if (span->overlap) {
		members_count(engine, span->account);
		span->books = books_since(account_books(engine, span->account), &span->before);
		overlap_judge_budgets(span);
	} else {
		job_stop(span->job);
		span->books = job_books(span->job);
	}
	usage_end(span);
	begin_settling(span);
}

static bool overlaps_open_span(const struct span *span)
{
	return span->overlap && span->overlap->open > 1;
}

static void conclude(struct span *span)
{
	if (overlaps_open_span(span)) {
		overlap_defer(span);
	} else if (span->overlap) {
		overlap_conclude(span);
	} else {
		struct span_record entry = span_entry(span);

		span_answer(span, &entry);
		span_record(span, &entry);
		span_free(span);
	}
}

/* The budget that killed the caller is also for its children, who may be asleep. */
static bool finish_killing(struct span *span)
{
	if (!span->job || !job_exceeded(span->job) || span->options.report_only)
		return false;
	members_signal(span->scope->core->engine, span->account, SIGKILL);
	return true;
}

void span_abandon(void *state)
{
	struct span *span = state;

	span_stop_work(span);
	span->unfinished = !finish_killing(span);
	if (span->unfinished)
		span_note(span, true, "the program did not see this span through to its verdict");
	span_free_scans(span);
	span->abandoned = true;
	conclude(span);
}

static void end_own(struct span *span);

static void resume(void *context, struct client *client)
{
	struct span *span = client ? span_on(client) : nullptr;

	(void)context;
	if (!span)
		return;
	span->judging = false;
	(span->reach == REACH_CHILD ? conclude : end_own)(span);
}

static void wait_for_worker(struct span *span)
{
	span_wait(span, (struct wait_setup){ WORK_REPORT, .resume = resume });
}

static void conclude_child(struct span *span)
{
	struct leaks *leaks = job_report_so_far(span->job)->leaks;

	span->judging = leaks && !leaks_finish_soon(span->owner, leaks);
	(span->judging ? wait_for_worker : conclude)(span);
}

void span_job_done(void *context, struct job *job)
{
	struct span *span = context;

	span->job_done = true;
	span->books = job_books(job);
	if (span->command_ended)
		conclude_child(span);
}

/* How long to wait for what the span holds now. `tolerated` says that it would pass with that. */
static uint64_t settle_time(struct span *span, bool tolerated)
{
	span->hurried = tolerated && span->scope->tolerated >= TOLERATED_WAITS_MAX &&
			span->options.settle_ns > HURRIED_SETTLE;
	return span->hurried ? HURRIED_SETTLE : span->options.settle_ns;
}

static void end_child(struct span *span)
{
	struct options *options = &span->options;
	/* What is about to be killed keeps its time to finish. */
	bool kills = options->leftovers ? options->leftovers == LEFTOVERS_KILL
					: options_kill_leftovers(options);

	options->settle_ns = settle_time(span, options->warn_of_leaks && !kills);
	span->command_ended = true;
	if (span->job_done)
		conclude_child(span);
	else
		job_command_ended(span->job, span->status);
}

static const struct gauge *gauge_baseline(struct span *span, const char *name)
{
	if (span->overlap)
		vec_foreach(member, &span->overlap->members)
			if (gauges_find(&(*member)->baseline.gauges, name))
				return gauges_find(&(*member)->baseline.gauges, name);
	return gauges_find(&span->baseline.gauges, name);
}

/* Returns the name of one that the client has not sent, or nullptr. */
static const char *judge_gauges(struct span *span)
{
	const struct gauges *declared = &span->baseline.gauges;
	const char *missing = nullptr;

	leaks_clear_gauges(span->scan.leaks);
	span->scan.leaks->checks_gauges = declared->count;
	for (size_t i = 0; i < declared->count; i++) {
		const char *name = declared->items[i].name;
		const struct gauge *now = gauges_find(&span->gauges, name);
		const struct gauge *before = gauge_baseline(span, name);

		if (now)
			leaks_add_gauge(span->scan.leaks,
					(struct gauge_leak){ name, before->value, now->value,
							     .tolerance = before->tolerance });
		else
			missing = name;
	}
	return missing;
}

static void say_again(evutil_socket_t fd, short what, void *context)
{
	const struct span *span = context;
	auto_wire struct wire_line reply = wire_start("ok again=1");

	(void)fd, (void)what;
	if (span->phase == PHASE_MEASURING)
		wire_add(&reply, "measure", "1");
	client_reply(span->client, &reply);
}

static void again_after(struct span *span, uint64_t pause_ns)
{
	struct timeval pause = to_timeval(pause_ns);

	if (!span->pause_over)
		span->pause_over = must(evtimer_new(span->scope->core->base, say_again, span));
	evtimer_add(span->pause_over, &pause);
}

static void note_uncertainty(struct span *span, const char *missing_gauge)
{
	const struct leak_scan *scan = &span->scan;

	if (span->hurried && leaks_count(scan->leaks))
		span_note(span, false,
			  "it had only %s to settle, since earlier spans have leaked too",
			  say_duration(HURRIED_SETTLE).text);
	if (missing_gauge)
		span_note(span, true, "the gauge %s was not read at the end", missing_gauge);
	if (scan->partial)
		span_note(span, true,
			  "events were lost, so there may be leaks that are not listed");
	if (scan->ownerless)
		span_note(span, true,
			  "%s appeared without a known maker while other threads had spans open, "
			  "and may be the leak of any of them",
			  say_many((double)scan->ownerless, "fd or mapping").text);
	if (span->baseline.ran_beside_others && scan->leaks->found[RESOURCE_FD] &&
	    job_skipped_fd_events(span->scope->job))
		span_note(span, false,
			  "the kernel has skipped events, so another thread may have closed one of "
			  "these fds and opened the same file again");
	if (scan->outside && !span->baseline.pauses.count)
		span_note(span, false,
			  "threads outside the span opened or mapped %zu things that are still "
			  "there; only a process-wide span judges those",
			  scan->outside);
}

static void settle(struct span *span)
{
	const struct leak_scan *scan = &span->scan;

	if (span->phase == PHASE_SETTLING && !span_scan_leaks(span)) {
		wait_for_worker(span);
		return;
	}

	/* However long naming took, a scan from before the deadline is not the last word. */
	uint64_t at = span->phase == PHASE_SETTLING ? scan->began : now_ns();
	const char *missing = judge_gauges(span);
	bool clean = !scan->leaks->gauges.count &&
		     (span->phase == PHASE_MEASURING ||
		      (!leaks_count(scan->leaks) && !leaks_have_moved(scan->leaks) &&
		       !scan->ownerless && !scan->in_flux));
	bool tolerated = !clean && !scan->ownerless && !scan->in_flux &&
			 (scan->leaks->warn || !leaks_count(scan->leaks));

	span->settle.allowed_ns = settle_time(span, tolerated);
	if (!clean)
		span->settle.clean_needed = SETTLE_CLEAN_SAMPLES;

	enum settle_step step = settle_sample(&span->settle, clean, at, settle_credit_update(span));

	if (!missing && deferral_is_due(span, step != SETTLE_AGAIN)) {
		span_defer(span);
	} else if (step == SETTLE_AGAIN) {
		again_after(span, span->settle.pause_ns);
	} else if (missing && span->phase == PHASE_SETTLING) {
		span->phase = PHASE_MEASURING;
		again_after(span, 0);
	} else {
		note_uncertainty(span, missing);
		conclude(span);
	}
}

static int read_outcome(struct span *span, const struct wire_message *request)
{
	const char *text = wire_get(request, "status");
	int64_t status = 0;

	if (text && (wire_integer(text, &status) || status < 0 || status > 255))
		return fail(EINVAL, "status is a number from 0 to 255");
	span->status = (int)status;
	span->skipped = wire_get(request, "skipped");
	span->wants_report = wire_get(request, "report");
	if (span->deferral.reopened)
		return 0;
	span->deferral.allowed = wire_get(request, "defer");
	span->gauges.count = 0;
	return gauges_read(&span->gauges, request);
}

static void end_own(struct span *span)
{
	span_stop_work(span);
	if (span->settles_at_end)
		begin_settling(span);
	/* The last of an overlap answers for the others, even if its own work has failed. */
	if (overlaps_open_span(span) || (!span->overlap && (span->status || span->skipped)))
		conclude(span);
	else
		settle(span);
}

int verb_end(void *spans, struct client *client, const struct wire_message *request)
{
	struct span *span = span_on(client);
	int error = span ? read_outcome(span, request) : -EINVAL;

	if (error)
		return error;
	if (span->reach != REACH_CHILD && span->job && span->options.limit[BUDGET_CPU] &&
	    retry_when_scaled(spans, client, span->job, verb_end, request))
		return 0;

	struct job *above = job_setup_of(overlap_head(span)->job)->parent;
	uint64_t asked = now_ns();

	(span->reach == REACH_CHILD ? end_child : end_own)(span);
	job_discount_own_delay(above, asked);
	return 0;
}

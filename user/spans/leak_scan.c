/* What a span within a process holds now that it did not at its baseline, and whose that is. */
#include "base/clock.h"
#include "base/error.h"
#include "core/holdings.h"
#include "judge/known.h"
#include "spans/internal.h"

#define PAUSES_MAX 1000

static struct engine *engine_of(const struct span *span)
{
	return span->scope->core->engine;
}

/* The kernel posts these to the process's account, and tasks and shm to their maker's. */
static uint64_t losses(const struct span *span)
{
	struct engine *engine = engine_of(span);
	struct account_status process =
		account_status(engine, proc_latest(engine, &span->proc).account);
	struct account_status own = account_status(engine, span->account);

	return (uint64_t)process.lost[LOST_FDS] + process.lost[LOST_LEAKS] +
	       process.lost[LOST_SKIPPED] + process.lost[LOST_ANSWERS] + own.lost[LOST_TASKS] +
	       own.lost[LOST_LEAKS] + own.lost[LOST_ANSWERS];
}

static int by_serial(const void *a, const void *b)
{
	return ORDER(*(const uint32_t *)a, *(const uint32_t *)b);
}

static bool is_inner(const struct span *span)
{
	const struct span *other;

	TAILQ_FOREACH(other, &span->scope->open, link)
		if (other->baseline.epoch && other->proc.serial == span->proc.serial)
			return true;
	return false;
}

int span_take_baseline(struct span *span)
{
	struct span_baseline *baseline = &span->baseline;
	struct thread thread = span_thread(span);

	baseline->at = now_ns();
	baseline->lost = losses(span);
	*vec_push(&baseline->serials) = account_status(engine_of(span), span->account).serial;
	/* A process-wide one may come to stand for others that check more. */
	if (!engine_fd_source(engine_of(span)) ||
	    (span->reach == REACH_THREAD && !(span->options.leaks & (LEAK_FDS | LEAK_MAPS))))
		return 0;
	baseline->epoch = thread.task ? ask_baseline(engine_of(span), &thread, is_inner(span),
						     held_note_mapping, &baseline->mappings)
				      : 0;
	mapping_baseline_close(&baseline->mappings, baseline->at);
	if (baseline->epoch)
		return 0;
	return losses(span) == baseline->lost
		       ? fail(ESRCH, "the fds of this process are not being followed")
		       : fail(EAGAIN,
			      "the kernel did not list this process's fds whole and in time");
}

void span_free_baseline(struct span_baseline *baseline)
{
	mapping_baseline_free(&baseline->mappings);
	vec_free(&baseline->serials);
	vec_free(&baseline->pauses);
}

static uint32_t next_epoch(struct span *span)
{
	struct thread thread = span_thread(span);

	return overlap_head(span)->baseline.epoch && thread.task
		       ? ask_baseline(engine_of(span), &thread, true, nullptr, nullptr)
		       : 0;
}

static struct pause *open_pause(struct span *span)
{
	struct span_baseline *baseline = &overlap_head(span)->baseline;
	struct pause *last = baseline->pauses.count
				     ? &baseline->pauses.items[baseline->pauses.count - 1]
				     : nullptr;

	return last && !last->until ? last : nullptr;
}

int verb_pause(void *spans, struct client *client, const struct wire_message *request)
{
	struct span *span = span_on(client);

	(void)spans;
	if (!span)
		return -EINVAL;
	if (span->reach == REACH_CHILD || span->phase != PHASE_WORKING || open_pause(span))
		return fail(EINVAL, "only a span that is at work within this process can pause");

	struct span_baseline *baseline = &overlap_head(span)->baseline;

	if (baseline->pauses.count == PAUSES_MAX)
		return fail(E2BIG, "a span can pause at most %d times", PAUSES_MAX);
	*vec_push(&baseline->pauses) =
		(struct pause){ .from = now_ns(), .from_epoch = next_epoch(span) };
	span_thread_leaves(span, wire_get(request, "thread"));
	client_reply(client, nullptr);
	return 0;
}

/* What a pause has started outlives the span, and so does all that it goes on to make. */
static void release_born_since(struct span *span, uint64_t since)
{
	struct engine *engine = engine_of(span);
	uint32_t account = overlap_head(span)->account;
	struct job *parent = job_setup_of(overlap_head(span)->job)->parent;

	for_each_proc_in(proc, engine, account)
		if (proc->account == account && proc->origin.time >= since)
			members_adopt(engine, account, ADOPT_PROCESS, (pid_t)proc->pid,
				      ADOPT_RELEASE);
	for_each_thread_in(thread, engine, account)
		if (thread->account == account && thread->origin.time >= since)
			job_take_thread(parent, thread);
}

int verb_resume(void *spans, struct client *client, const struct wire_message *request)
{
	struct span *span = span_on(client);
	struct pause *pause = span ? open_pause(span) : nullptr;

	(void)spans, (void)request;
	if (!pause)
		return span ? fail(EINVAL, "this span is not paused") : -EINVAL;
	pause->until_epoch = next_epoch(span);
	pause->until = now_ns();
	release_born_since(span, pause->from);
	span_thread_returns(span);
	client_reply(client, nullptr);
	return 0;
}

struct scan_state {
	struct span *span; /* that has the baseline */
	struct holdings own, ownerless, outside;
	struct leak_scan scan;
	struct resume at;
	bool listed; /* it remains to judge what waits for a stack */
};

static bool made_in_pause(const struct span_baseline *baseline, const struct held_event *event)
{
	const struct origin *origin = &event->origin;

	vec_foreach(pause, &baseline->pauses)
		if (event->head.type == EVENT_FD
			    ? origin->epoch >= pause->from_epoch &&
				      origin->epoch < pause->until_epoch
			    : origin->time >= pause->from && origin->time < pause->until)
			return true;
	return false;
}

static bool is_above(const struct span *span, uint32_t serial)
{
	for (uint32_t at = span->account; (at = account_status(engine_of(span), at).parent);)
		if (account_status(engine_of(span), at).serial == serial)
			return true;
	return false;
}

static bool is_open_below(const struct span *span, uint32_t serial)
{
	const struct span *other;

	TAILQ_FOREACH(other, &span->scope->open, link)
		if (other->job && account_within(engine_of(span), other->account, span->account) &&
		    vec_search(&other->baseline.serials, &serial, by_serial))
			return true;
	return false;
}

/* nullptr for what is another span's. */
static struct holdings *holdings_for(struct scan_state *state, const struct origin *origin)
{
	const struct span *span = state->span;
	const struct span_baseline *baseline = &span->baseline;
	uint32_t made_in = origin->made_in;

	if (span->deferral.reopened)
		return &state->own;
	if (span->stopped_at && origin->time >= span->stopped_at && is_above(span, made_in))
		return nullptr;
	if (!made_in)
		return baseline->ran_beside_others ? &state->ownerless : &state->own;
	if (is_above(span, made_in) && (span->reach == REACH_THREAD || baseline->pauses.count))
		return &state->outside;
	return span->reach == REACH_PROCESS || is_open_below(span, made_in) ? &state->own : nullptr;
}

static void add_if_new(void *context, const struct event_head *head)
{
	const struct held_event *event = (const struct held_event *)head;
	struct scan_state *state = context;
	const struct span_baseline *baseline = &state->span->baseline;
	struct holdings *holdings = holdings_for(state, &event->origin);
	bool is_fd = head->type == EVENT_FD;
	struct identity identity = { is_fd ? RESOURCE_FD : RESOURCE_MAP, event->origin.time,
				     is_fd ? event->number : 0, event->inode };

	if (holdings && held_is_new(&baseline->mappings, event) &&
	    !made_in_pause(baseline, event) &&
	    (holdings != &state->own || deferral_note(state->span, identity)))
		holdings_add_event(holdings, head);
}

static bool find_held(struct scan_state *state)
{
	struct span *span = state->span, *other;
	struct thread thread = span_thread(span);

	TAILQ_FOREACH(other, &span->scope->open, link)
		if (other->job && account_within(engine_of(span), other->account, span->account))
			vec_sort(&other->baseline.serials, by_serial);
	return thread.task && ask_holdings_part(engine_of(span), &thread, span->baseline.epoch,
						&state->at, add_if_new, state);
}

static void find_threads(struct scan_state *state)
{
	struct span *span = state->span;
	struct engine *engine = engine_of(span);

	for_each_thread_of(thread, engine, &span->proc)
		if (thread_is_alive(thread) && thread->origin.time >= span->baseline.at &&
		    !(thread->flags & THREAD_KERNEL_MADE) &&
		    account_within(engine, thread->account, span_tasks_account(span)) &&
		    deferral_note(span, (struct identity){ RESOURCE_THREAD, thread->origin.time,
							   .number = thread->tid }))
			holdings_add_thread(&state->own, thread);
}

static void add_zombie(void *context, const struct event_head *head)
{
	struct scan_state *state = context;

	if (head->type == EVENT_ZOMBIE &&
	    deferral_note(state->span, proc_identity(&((const struct proc_event *)head)->proc)))
		holdings_add_event(&state->own, head);
}

/* Returns whether one is between its exit and being a zombie. */
static bool find_children(struct scan_state *state)
{
	struct span *span = state->span;
	struct engine *engine = engine_of(span);
	bool any_ended = false, in_flux = false;

	for_each_proc_in(proc, engine, span_tasks_account(span)) {
		uint32_t flags = proc->flags;

		if (!deferral_note(span, proc_identity(proc)))
			continue;
		if (!(flags & PROC_ENDED))
			holdings_add_proc(&state->own, proc, false);
		any_ended |= flags & PROC_ENDED;
		in_flux |= flags & PROC_ENDED && !(flags & PROC_FINISHED);
	}
	if (any_ended)
		ask_zombies(engine, span_tasks_account(span), add_zombie, state);
	return in_flux;
}

static void add_shm(void *context, const struct event_head *head)
{
	const struct held_event *event = (const struct held_event *)head;
	struct scan_state *state = context;

	if (!made_in_pause(&state->span->baseline, event) &&
	    deferral_note(state->span, (struct identity){ RESOURCE_SHM, event->origin.time,
							  .number = event->number }))
		holdings_add_event(&state->own, head);
}

static void find_shm(struct scan_state *state)
{
	struct span *span = state->span;

	/* The kernel notes these only if the first span of an overlap, or its run, looks for them.
	 */
	if (account_status(engine_of(span), span->account).flags & LEAK_SHM)
		ask_shm(engine_of(span), span->account, span->baseline.serials.items[0], add_shm,
			state);
	else
		state->own.leaks->kinds &= ~LEAK_SHM;
}

/* What any member of an overlap excuses is excused, since it may be that one's. */
static struct holdings holdings_of(const struct span *span)
{
	struct holdings holdings = holdings_new(span->scope->core, span->owner, &span->options);

	if (span->overlap) {
		vec_foreach(member, &span->overlap->members) {
			holdings.leaks->warn |= (*member)->options.warn_of_leaks;
			if (!holdings.leaks->known_file)
				holdings.leaks->known_file = known_hold((*member)->options.known);
			holdings.leaks->kinds |= (*member)->options.leaks;
			if (*member != span)
				leaks_ignore(holdings.leaks, &(*member)->options.ignore);
		}
	}
	return holdings;
}

/* A gauge has no origin, so a file of known leaks has it under the name of its span. */
static void name_spans(struct leaks *leaks, const struct span *span)
{
	if (span->overlap)
		vec_foreach(member, &span->overlap->members)
			leaks_name_span(leaks, (*member)->options.name);
	leaks_name_span(leaks, span->overlap ? OVERLAP_NAME : span->options.name);
}

static struct scan_state *scan_begin(struct span *span)
{
	struct scan_state *state = must(malloc(sizeof(*state)));

	*state = (struct scan_state){ overlap_head(span), holdings_of(span), holdings_of(span),
				      holdings_of(span), .scan.began = now_ns() };
	if (state->own.leaks->known_file)
		name_spans(state->own.leaks, span);
	if (!span->deferral.reopened)
		span->deferral.left.count = 0;
	/* Tasks first, so that what they open while they exit is seen too. */
	if (state->own.leaks->kinds & LEAK_THREADS)
		find_threads(state);
	if (state->own.leaks->kinds & LEAK_PROCS)
		state->scan.in_flux = find_children(state);
	if (state->own.leaks->kinds & LEAK_SHM)
		find_shm(state);
	return state;
}

/* Returns whether the three sets are complete and judged. */
static bool scan_more(struct scan_state *state, uid_t owner)
{
	const struct leaks *own = state->own.leaks;

	if (own->kinds & (LEAK_FDS | LEAK_MAPS) && !find_held(state))
		state->scan.partial = true;
	else if (has_more(&state->at))
		return false;
	if (own->kinds)
		state->scan.partial |=
			own->unjudged || losses(state->span) != state->span->baseline.lost;
	state->listed = true;

	bool judged = leaks_finish_soon(owner, state->own.leaks);

	judged &= leaks_finish_soon(owner, state->ownerless.leaks);
	judged &= leaks_finish_soon(owner, state->outside.leaks);
	return judged;
}

void span_free_scans(struct span *span)
{
	auto_free struct scan_state *state = take(span->scanning);

	leaks_put_later(span->owner, span->scan.leaks);
	span->scan = (struct leak_scan){};
	if (!state)
		return;
	leaks_put_later(span->owner, state->own.leaks);
	leaks_put_later(span->owner, state->ownerless.leaks);
	leaks_put_later(span->owner, state->outside.leaks);
}

bool span_scan_leaks(struct span *span)
{
	struct scan_state *state = span->scanning = span->scanning ?: scan_begin(span);

	state->span = overlap_head(span);
	if (!state->listed && !scan_more(state, span->owner))
		return false;

	struct leak_scan scan = state->scan;

	scan.leaks = take(state->own.leaks);
	scan.ownerless = leaks_count(state->ownerless.leaks);
	scan.outside = leaks_count(state->outside.leaks);
	span_free_scans(span);
	span->scan = scan;
	span_judge_moved(span);
	return true;
}

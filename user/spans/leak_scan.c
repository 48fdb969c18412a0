/* What a span within a process holds now that it did not at its baseline, and whose that is. */
#include "base/clock.h"
#include "base/error.h"
#include "config/excuse.h"
#include "core/holdings.h"
#include "spans/internal.h"

#define PAUSES_MAX 1000

static struct engine *engine_of(const struct span *span)
{
	return span->host->core->engine;
}

/* The kernel posts these to the process's account, and tasks to their maker's. */
static uint64_t losses(const struct span *span)
{
	const __u32 *of_process = account_at(engine_of(span), span->proc->account)->lost;

	return (uint64_t)of_process[LOST_FDS] + of_process[LOST_LEAKS] + of_process[LOST_SKIPPED] +
	       account_at(engine_of(span), span->account)->lost[LOST_TASKS];
}

static void note_mapping(void *context, const struct event_head *event)
{
	struct span_baseline *baseline = context;

	if (event->type == EVENT_MAPPING)
		*vec_push(&baseline->mapped) = ((const struct held_event *)event)->inode;
}

static int by_inode(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

static int by_serial(const void *a, const void *b)
{
	return (*(const uint32_t *)a > *(const uint32_t *)b) -
	       (*(const uint32_t *)a < *(const uint32_t *)b);
}

#define sort(vec, order) \
	((vec)->count ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), order) : (void)0)
#define contains(vec, key, order) \
	((vec)->count && bsearch(key, (vec)->items, (vec)->count, sizeof(*(vec)->items), order))

static bool is_inner(const struct span *span)
{
	const struct span *other;

	TAILQ_FOREACH(other, &span->host->open, link)
		if (other->baseline.epoch && span_proc(other) == span->proc)
			return true;
	return false;
}

int span_take_baseline(struct span *span)
{
	struct span_baseline *baseline = &span->baseline;
	const struct thread *thread = span_thread(span);

	baseline->at = now_ns();
	baseline->lost = losses(span);
	*vec_push(&baseline->serials) = account_at(engine_of(span), span->account)->serial;
	/* A process-wide one may come to stand for others that check more. */
	if (!engine_fd_source(engine_of(span)) ||
	    (span->reach == REACH_THREAD && !(span->options.leaks & (LEAK_FDS | LEAK_MAPS))))
		return 0;
	baseline->epoch = thread ? ask_baseline(engine_of(span), thread, is_inner(span),
						note_mapping, baseline)
				 : 0;
	sort(&baseline->mapped, by_inode);
	return baseline->epoch ? 0 : fail(ESRCH, "the fds of this process are not being followed");
}

void span_free_baseline(struct span_baseline *baseline)
{
	vec_free(&baseline->mapped);
	vec_free(&baseline->serials);
	vec_free(&baseline->pauses);
}

static uint32_t next_epoch(struct span *span)
{
	const struct thread *thread = overlap_head(span)->baseline.epoch ? span_thread(span) : NULL;

	return thread ? ask_baseline(engine_of(span), thread, true, NULL, NULL) : 0;
}

static struct pause *open_pause(struct span *span)
{
	struct span_baseline *baseline = &overlap_head(span)->baseline;
	struct pause *last =
		baseline->pauses.count ? &baseline->pauses.items[baseline->pauses.count - 1] : NULL;

	return last && !last->until ? last : NULL;
}

int verb_pause(void *spans, struct client *client, const struct wire_message *request)
{
	struct span *span = span_on(client);

	(void)spans, (void)request;
	if (!span)
		return -EINVAL;
	if (span->reach == REACH_CHILD || span->phase != PHASE_WORKING || open_pause(span))
		return fail(EINVAL, "only a span that is at work within this process can pause");

	struct span_baseline *baseline = &overlap_head(span)->baseline;

	if (baseline->pauses.count == PAUSES_MAX)
		return fail(E2BIG, "a span can pause at most %d times", PAUSES_MAX);
	*vec_push(&baseline->pauses) =
		(struct pause){ .from = now_ns(), .from_epoch = next_epoch(span) };
	client_reply(client, NULL);
	return 0;
}

/* What a pause has started outlives the span, and so does all that it goes on to make. */
static void release_born_since(struct span *span, uint64_t since)
{
	struct engine *engine = engine_of(span);
	uint32_t account = overlap_head(span)->account;
	struct job *parent = job_setup_of(overlap_head(span)->job)->parent;

	for_each_proc(proc, engine)
		if (proc->account == account && proc->origin.time >= since)
			members_adopt(engine, account, ADOPT_PROCESS, (pid_t)proc->pid,
				      ADOPT_RELEASE);
	for_each_thread(thread, engine)
		if (thread->account == account && thread->origin.time >= since)
			job_take_thread(parent, thread);
}

int verb_resume(void *spans, struct client *client, const struct wire_message *request)
{
	struct span *span = span_on(client);
	struct pause *pause = span ? open_pause(span) : NULL;

	(void)spans, (void)request;
	if (!pause)
		return span ? fail(EINVAL, "this span is not paused") : -EINVAL;
	pause->until_epoch = next_epoch(span);
	pause->until = now_ns();
	release_born_since(span, pause->from);
	client_reply(client, NULL);
	return 0;
}

struct scan_state {
	struct span *span; /* that has the baseline */
	unsigned kinds;
	struct holdings own, ownerless, strangers;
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

/* mprotect() and mremap() make pieces with no origin out of an old mapping. */
static bool is_new_mapping(const struct span_baseline *baseline, const struct held_event *event)
{
	return event->origin.time >= baseline->at ||
	       !contains(&baseline->mapped, &event->inode, by_inode);
}

static bool is_above(const struct span *span, uint32_t serial)
{
	for (uint32_t at = span->account; (at = account_at(engine_of(span), at)->parent);)
		if (account_at(engine_of(span), at)->serial == serial)
			return true;
	return false;
}

static bool is_open_below(const struct span *span, uint32_t serial)
{
	const struct span *other;

	TAILQ_FOREACH(other, &span->host->open, link)
		if (other->job && account_within(engine_of(span), other->account, span->account) &&
		    contains(&other->baseline.serials, &serial, by_serial))
			return true;
	return false;
}

/* NULL for what is another span's. */
static struct holdings *pile_for(struct scan_state *state, uint32_t made_in)
{
	const struct span *span = state->span;
	const struct span_baseline *baseline = &span->baseline;

	if (!made_in)
		return baseline->had_company ? &state->ownerless : &state->own;
	if (is_above(span, made_in) && (span->reach == REACH_THREAD || baseline->pauses.count))
		return &state->strangers;
	return span->reach == REACH_PROCESS || is_open_below(span, made_in) ? &state->own : NULL;
}

static void sift(void *context, const struct event_head *head)
{
	const struct held_event *event = (const struct held_event *)head;
	struct scan_state *state = context;
	const struct span_baseline *baseline = &state->span->baseline;
	bool wanted = head->type == EVENT_FD
			      ? state->kinds & LEAK_FDS
			      : state->kinds & LEAK_MAPS && is_new_mapping(baseline, event);
	struct holdings *pile = wanted && !made_in_pause(baseline, event)
					? pile_for(state, event->origin.made_in)
					: NULL;

	if (pile)
		holdings_add_event(pile, head);
}

static bool find_held(struct scan_state *state)
{
	struct span *span = state->span, *other;
	const struct thread *thread = span_thread(span);

	TAILQ_FOREACH(other, &span->host->open, link)
		if (other->job && account_within(engine_of(span), other->account, span->account))
			sort(&other->baseline.serials, by_serial);
	return thread && ask_holdings(engine_of(span), thread, span->baseline.epoch, sift, state);
}

static void find_threads(struct scan_state *state)
{
	const struct span *span = state->span;
	struct engine *engine = engine_of(span);

	for_each_thread(thread, engine)
		if (proc_of(engine, thread) == span->proc && thread_is_alive(thread) &&
		    thread->origin.time >= span->baseline.at &&
		    !(thread->flags & THREAD_KERNEL_MADE) &&
		    account_within(engine, thread->account, span->account))
			holdings_add_thread(&state->own, thread);
}

/* Returns whether one is between its exit and being a zombie. */
static bool find_children(struct scan_state *state)
{
	const struct span *span = state->span;
	struct engine *engine = engine_of(span);
	bool any_ended = false, in_flux = false;

	for_each_proc(proc, engine) {
		uint32_t flags = proc->flags;

		if (!account_within(engine, proc->account, span->account))
			continue;
		if (!(flags & PROC_ENDED))
			holdings_add_proc(&state->own, proc, false);
		any_ended |= flags & PROC_ENDED;
		in_flux |= flags & PROC_ENDED && !(flags & PROC_FINISHED);
	}
	if (any_ended)
		ask_zombies(engine, span->account, holdings_add_event, &state->own);
	return in_flux;
}

/* What any member of an overlap excuses is excused, since it may be that one's. */
static size_t excuse(json_t *leaks, const struct span *span)
{
	size_t count = leaks_excuse(leaks, &span->options);

	if (span->overlap)
		vec_foreach(member, &span->overlap->members)
			if (count && *member != span && (*member)->options.ignore.list.count)
				count = leaks_excuse(leaks, &(*member)->options);
	return count;
}

static size_t count_and_free(struct holdings *pile, const struct span *span)
{
	json_auto_t *leaks = pile->list.count ? holdings_leaks(pile, LEAK_ALL) : NULL;

	holdings_free(pile);
	return leaks ? excuse(leaks, span) : 0;
}

void span_scan_leaks(struct span *span)
{
	struct holdings empty = { .core = span->host->core, .viewer = span->owner };
	struct scan_state state = { overlap_head(span), span->options.leaks, empty, empty, empty };
	struct leak_scan scan = { 0 };

	if (span->overlap)
		vec_foreach(member, &span->overlap->members)
			state.kinds |= (*member)->options.leaks;
	/* Makers first: what they make on their way out is then seen too. */
	if (state.kinds & LEAK_THREADS)
		find_threads(&state);
	if (state.kinds & LEAK_PROCS)
		scan.in_flux = find_children(&state);
	if (state.kinds & (LEAK_FDS | LEAK_MAPS))
		scan.partial = !find_held(&state);
	if (state.kinds)
		scan.partial |=
			state.own.dropped || losses(state.span) != state.span->baseline.lost;
	scan.leaks = holdings_leaks(&state.own, state.kinds);
	scan.count = excuse(scan.leaks, span);
	scan.ownerless = count_and_free(&state.ownerless, span);
	scan.strangers = count_and_free(&state.strangers, span);
	holdings_free(&state.own);
	json_decref(span->scan.leaks);
	span->scan = scan;
}

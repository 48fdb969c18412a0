/*
 * Questions to the kernel. The answers come through the ring, and a numbered marker follows them. A
 * record that another CPU is still writing holds back all that come after it, so a question can
 * time out. It then counts as lost, and no other is asked until its answers have been dropped.
 */
#include <sched.h>

#include "base/clock.h"
#include "base/error.h"
#include "kernel/internal.h"
#include "kernel/members.h"

#define ANSWER_TIMEOUT SECOND

bool queries_flush(struct engine *engine)
{
	struct queries *queries = &engine->queries;
	uint64_t give_up = now_ns() + ANSWER_TIMEOUT;
	uint64_t marker = ++queries->last_sent;
	bool sent = false;

	for (;; sched_yield()) {
		/* Read first: we may be kept from running at any point. */
		bool late = now_ns() >= give_up;

		sent = sent || engine_run(engine, engine->bpf->progs.end_answers, &marker, 1);
		while (!engine_drain_slice(engine) && queries->last_seen != queries->last_sent &&
		       sent)
			;
		if (queries->last_seen == queries->last_sent || late)
			return queries->last_seen == queries->last_sent;
	}
}

/* For tests: BURSAR_FORCE_TIMEOUT=N holds the ring back until the Nth question has timed out. */
static void hold_ring_if_forced(struct queries *queries)
{
	const char *forced = getenv("BURSAR_FORCE_TIMEOUT");

	if (forced && ++queries->count == strtoul(forced, nullptr, 10))
		queries->ring_held_until = now_ns() + ANSWER_TIMEOUT * 3 / 2;
}

static bool begin(struct engine *engine, account_listener_fn *listener, void *context)
{
	struct queries *queries = &engine->queries;

	engine_drain(engine);
	if (queries->last_seen != queries->last_sent && !queries_flush(engine))
		return false;
	hold_ring_if_forced(queries);
	queries->listener = listener;
	queries->context = context;
	return true;
}

static bool end(struct engine *engine)
{
	bool answered = queries_flush(engine);

	engine->queries.listener = nullptr;
	return answered;
}

static int timed_out(struct engine *engine, uint32_t account)
{
	__sync_fetch_and_add(&engine->accounts[account].lost[LOST_ANSWERS], 1);
	return fail(ETIMEDOUT, "the kernel did not answer in time");
}

/* Returns the operation's result, or 0. */
static uint32_t ask(struct engine *engine, uint32_t account, enum operation operation,
		    uint64_t first, uint64_t second, account_listener_fn *listener, void *context)
{
	if (begin(engine, listener, context)) {
		uint32_t result = engine_request(engine, operation, first, second);

		if (end(engine))
			return result;
	}
	timed_out(engine, account);
	engine->shared->resume = (struct resume){};
	return 0;
}

/* The kernel stops when it has sent a slice's worth, and says where to go on. */
static uint32_t ask_part(struct engine *engine, enum operation operation,
			 const struct thread *thread, uint32_t operand, struct resume *at,
			 account_listener_fn *listener, void *context)
{
	struct resume *resume = &engine->shared->resume;

	*resume = *at;

	uint32_t epoch = ask(engine, thread_proc(engine, thread).account, operation, thread->slot,
			     operand, listener, context);

	*at = resume->address > at->address || resume->fd > at->fd ? *resume : (struct resume){};
	return epoch;
}

uint32_t ask_baseline(struct engine *engine, const struct thread *thread, bool inner,
		      account_listener_fn *listener, void *context)
{
	struct resume at = {};
	uint32_t epoch;

	do
		epoch = ask_part(engine, OP_BASELINE, thread, inner, &at, listener, context);
	while (has_more(&at));
	return epoch;
}

bool ask_holdings_part(struct engine *engine, const struct thread *thread, uint32_t epoch,
		       struct resume *at, account_listener_fn *listener, void *context)
{
	return ask_part(engine, OP_HOLDINGS, thread, epoch, at, listener, context) || has_more(at);
}

bool ask_holdings(struct engine *engine, const struct thread *thread, uint32_t epoch,
		  account_listener_fn *listener, void *context)
{
	struct resume at = {};

	while (ask_holdings_part(engine, thread, epoch, &at, listener, context))
		if (!has_more(&at))
			return true;
	return false;
}

bool ask_zombies(struct engine *engine, uint32_t account, account_listener_fn *listener,
		 void *context)
{
	return ask(engine, account, OP_ZOMBIES, account, 0, listener, context);
}

void ask_shm(struct engine *engine, uint32_t account, uint32_t serial,
	     account_listener_fn *listener, void *context)
{
	const uint64_t question[] = { serial, ++engine->queries.shm_questions };
	enum shm_listing listing = SHM_LISTING_HAS_MORE;

	while (listing == SHM_LISTING_HAS_MORE && begin(engine, listener, context)) {
		listing = engine_run(engine, engine->bpf->progs.list_shm, question,
				     ARRAY_SIZE(question));
		if (!end(engine))
			listing = SHM_LISTING_FAILED;
	}
	if (listing != SHM_LISTING_WHOLE)
		timed_out(engine, account);
}

static int ask_threads(struct engine *engine, uint32_t account, uint32_t flags,
		       account_listener_fn *listener, void *context)
{
	if (!begin(engine, listener, context))
		return timed_out(engine, account);

	int threads = engine_iterate(engine, engine->bpf->progs.gather_evidence, 0,
				     (struct request){ .account = account, .flags = flags });

	return end(engine) ? threads : timed_out(engine, account);
}

int ask_evidence(struct engine *engine, uint32_t account, account_listener_fn *listener,
		 void *context)
{
	return ask_threads(engine, account, 0, listener, context);
}

int ask_registers(struct engine *engine, uint32_t account, account_listener_fn *listener,
		  void *context)
{
	return ask_threads(engine, account, EVIDENCE_NO_STACKS, listener, context);
}

int ask_open_fds(struct engine *engine, uint32_t account)
{
	uint64_t tally = engine->accounts[account].levels[LEVEL_FDS].tally;
	uint32_t closed = engine_request(engine, OP_CLOSED_UNSEEN, account, 0);

	/* A close that was booked meanwhile is in neither figure. */
	if (!closed ||
	    tally != *(volatile __u64 *)&engine->accounts[account].levels[LEVEL_FDS].tally)
		return -EAGAIN;
	return (int)(tally_live(tally) - (closed - 1));
}

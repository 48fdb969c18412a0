/* Hands the kernel's records to the accounts' listeners, a bounded amount at a time. */
#include "base/clock.h"
#include "base/error.h"
#include "kernel/internal.h"
#include "kernel/invocations.h"

#define SLICE_RECORDS 256
#define SPILL_BATCH 128

static void dispatch(struct engine *engine, const struct event_head *event)
{
	invocations_learn(engine->invocations, event);
	if (catalog_learn(engine->catalog, event) || event->type == EVENT_ARGUMENTS)
		return;
	if (event->requested) {
		if (event->type == EVENT_ANSWERED)
			engine->queries.last_seen = event->account;
		else if (engine->queries.listener)
			engine->queries.listener(engine->queries.context, event);
		return;
	}
	for (uint32_t at = event->account; at; at = engine->accounts[at].parent)
		if (engine->slots[at].listener)
			engine->slots[at].listener(engine->slots[at].context, event);
}

int events_on_record(void *context, void *data, size_t size)
{
	struct engine *engine = context;

	(void)size;
	dispatch(engine, data);
	return --engine->slice_left ? 0 : -EINTR;
}

int engine_fd(const struct engine *engine)
{
	return ring_buffer__epoll_fd(engine->ring);
}

bool engine_drain_slice(struct engine *engine)
{
	uint64_t held_until = engine->queries.ring_held_until;

	if (engine->draining || (held_until && now_ns() < held_until))
		return true;
	engine->draining = true;
	engine->slice_left = SLICE_RECORDS;
	ring_buffer__consume(engine->ring);
	engine->draining = false;
	catalog_trim(engine->catalog);
	invocations_trim(engine->invocations);
	return engine->slice_left;
}

/* A workload can fill the ring as fast as we empty it, so this reads only as far as a marker. */
void engine_drain(struct engine *engine)
{
	if (!engine_drain_slice(engine))
		queries_flush(engine);
}

bool engine_drain_spill(struct engine *engine, uint64_t until)
{
	struct spill *spill = &engine->spill;
	struct spilled_event records[SPILL_BATCH];
	uint32_t keys[SPILL_BATCH], count = SPILL_BATCH;

	if (spill->drained_until >= until || engine->draining)
		return true;
	/* The map has no order, so only a whole pass over it tells that a record has been read. */
	if (!spill->pass_began) {
		uint64_t now = now_ns();
		uint32_t total = __atomic_load_n(&engine->shared->spilled, __ATOMIC_ACQUIRE);

		if (total == spill->total)
			return true;
		*spill = (struct spill){ spill->drained_until, now, total, 0 };
	}

	int error = bpf_map_lookup_and_delete_batch(bpf_map__fd(engine->bpf->maps.spill),
						    &spill->bucket, &spill->bucket, keys, records,
						    &count, nullptr);

	/* Their stacks and files went through the ring. */
	engine_drain(engine);
	engine->draining = true;
	for (uint32_t i = 0; i < count && (!error || error == -ENOENT); i++)
		dispatch(engine, (const void *)&records[i]);
	engine->draining = false;
	if (error) {
		spill->drained_until = spill->pass_began;
		spill->pass_began = 0;
	}
	return spill->drained_until >= until;
}

void engine_drain_all(struct engine *engine, uint64_t until)
{
	engine_drain(engine);
	while (!engine_drain_spill(engine, until))
		;
}

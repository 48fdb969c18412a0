/* What `run`, `attach`, `top` and `serve` share: one event loop, one load, one unwinder. */
#pragma once

#include <event2/event.h>

#include "kernel/catalog.h"
#include "kernel/members.h"
#include "symbols/symbols.h"

struct job;

struct core {
	struct event_base *base;
	struct engine *engine;
	struct symbols *symbols;
	struct event *news;
	struct job **jobs; /* by the slot of their account */
};

/* The loop drains the kernel's urgent news by itself. */
int core_open(struct core **core, const struct engine_setup *setup);
/* After its jobs have been freed. */
void core_close(struct core *core);

/* A new reference to the frames of a stack, as in reports; an empty array for NULL. */
json_t *core_frames(struct core *core, struct stack *stack);

/* Sets a timer for a time of now_ns(). */
void timer_set_at(struct event *timer, uint64_t at);

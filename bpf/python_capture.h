/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Records a thread's Python frames beside its native stack. A short process is gone before the
 * loader could look at its executable, so nothing here needs a symbol: each layout is tried on each
 * word near the thread pointer, until one leads to a PyThreadState of this thread and on to code.
 * The includer defines what python_walk.h needs.
 */
#pragma once

#include "python.h"
#include "python_walk.h"

#define CANDIDATES (PYTHON_LAYOUTS * PYTHON_SLOTS)

/* By process, the candidate that last fitted. A wrong one costs only time. */
#define PYTHON_HINTS 256
extern __u16 python_hints[PYTHON_HINTS];

/* Replaces the address in the next frame by the id of the code that is in the scratch. */
int python_keep_frame(struct scratch *scratch);
__u64 python_store(__u32 scratch_index, __u64 native);

PYTHON_STEP int python_try_candidate(python_source source, struct python_walk *walk)
{
	if (!walk)
		return 0;

	__u64 candidate = (walk->candidate + 1) % CANDIDATES, index = candidate / PYTHON_SLOTS;

	walk->candidate = candidate;
	barrier_var(index);
	if (index >= PYTHON_LAYOUTS)
		return 0;
	walk->layout = python_layouts[index];

	__u64 state = python_word(source, walk->thread_pointer + walk->layout.first_slot +
						  candidate % PYTHON_SLOTS * 8);

	/* Its thread_id is pthread_self(), which is the thread pointer. */
	if (state && python_word(source, state + walk->layout.thread_id) == walk->thread_pointer)
		python_begin(source, walk, state);
	return 0;
}

PYTHON_STEP int python_advance(python_source source, struct scratch *scratch)
{
	if (!scratch)
		return LOOP_DONE;

	struct python_walk *walk = &scratch->python.walk;
	struct python_stack *stack = &scratch->python.stored.event.python;
	struct python_frame *frame = &scratch->python.frame;
	__u32 *last_anchor = &stack->frames[(stack->count - 1) % PYTHON_FRAMES].anchor;

	if (!walk->frame) {
		stack->complete = !walk->cut;
		if (stack->count || walk->tries++ == CANDIDATES)
			return LOOP_DONE;
		python_try_candidate(source, walk);
		return LOOP_ON;
	}
	stack->complete = false;
	switch ((enum python_found)python_step(source, walk, frame)) {
	case PYTHON_SKIPPED:
		break;
	case PYTHON_BROKEN:
		walk->frame = 0;
		return stack->count != 0;
	case PYTHON_ANCHOR:
		/* A thread's first frame can be one of these, right after another. */
		if (!*last_anchor)
			*last_anchor = frame->anchor;
		return LOOP_ON;
	case PYTHON_FOUND:
		/* The last frame that fits still needs its anchor, which can lie far beyond it. */
		if (stack->count == walk->most) {
			walk->cut = true;
			return *last_anchor != 0;
		}
		python_copy_code(source, walk, &scratch->python.code.code);
		python_keep_frame(scratch);
	}
	return LOOP_ON;
}

struct python_loop {
	python_source source;
	struct scratch *scratch;
};

static long python_round(__u64 round, struct python_loop *loop)
{
	return python_advance(loop->source, loop->scratch) ? LOOP_DONE : LOOP_ON;
}

/* Reads up to `most` frames into the scratch, and returns whether there were any. */
static __always_inline bool python_read_frames(struct scratch *scratch, python_source source,
					       __u64 thread_pointer, __u32 proc, __u32 most)
{
	struct python_loop loop = { source, scratch };
	struct python_walk *walk = &scratch->python.walk;
	__u16 *hint = &python_hints[proc % PYTHON_HINTS];

	walk->thread_pointer = thread_pointer;
	walk->most = most;
	walk->frame = walk->tries = walk->cut = scratch->python.stored.event.python.count = 0;
	walk->candidate = *hint + CANDIDATES - 1;
	bpf_loop(CANDIDATES + PYTHON_DEEPEST, python_round, &loop, 0);
	if (!scratch->python.stored.event.python.count)
		return false;
	*hint = walk->candidate;
	return true;
}

static __always_inline __u64 python_capture(python_source source, __u64 thread_pointer, __u32 proc,
					    __u64 native, __u32 most)
{
	__u32 index = scratch_acquire();
	struct scratch *scratch = scratch_at(index);

	if (!scratch)
		return native;
	scratch->python.hash = native;
	if (python_read_frames(scratch, source, thread_pointer, proc, most))
		native = python_store(index, native);
	scratch_give_back(scratch);
	return native;
}

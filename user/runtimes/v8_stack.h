/* The JavaScript frames on a thread's stack. */
#pragma once

#include "runtimes/v8.h"

#define V8_FRAMES_MAX 64

struct v8_stack {
	const struct target_thread *thread;
	VEC(uint64_t) words; /* a copy, from the thread's sp up */
	uint64_t isolate;    /* 0 if the thread has none */
	struct v8_frame {
		uint64_t shared;
		int32_t position; /* negative unless it is certain */
	} frames[V8_FRAMES_MAX];
	size_t frame_count;
	bool in_script; /* even if no frame could be read */
};

void v8_stack_read(struct v8 *v8, const struct target_thread *thread, struct v8_stack *stack);
void v8_stack_put(struct v8 *v8, const struct v8_stack *stack);

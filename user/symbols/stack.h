/* A user stack with its names. Any thread may hold and drop references to it. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/memory.h"

enum frame_kind {
	FRAME_NATIVE,
	FRAME_SCRIPT,	   /* in the language that a runtime runs */
	FRAME_INTERPRETER, /* the runtime's own native code, in a stack that has the script's */
	FRAME_KIND_COUNT,
};

/* The strings are clean text, or nullptr if unknown. */
struct frame {
	char *function, *file, *module;
	uint64_t offset; /* in the module's file; meaningful only if `mapped` */
	uint32_t line;	 /* 0 if unknown */
	enum frame_kind kind;
	bool mapped; /* false for a run of frames in code that has no file */
};

struct stack {
	uint64_t id;
	atomic_uint references;
	atomic_bool named;	  /* `frames` may be read once this is true, and never changes */
	VEC(struct frame) frames; /* innermost first */
};

/* With one reference and no frames. */
struct stack *stack_new(uint64_t id);
/* Both take nullptr. */
struct stack *stack_hold(struct stack *stack);
void stack_put(struct stack *stack);

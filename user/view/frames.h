/* Which frames of a stack a reader needs. The others are folded into a count. */
#pragma once

#include <jansson.h>

#include "base/memory.h"
#include "symbols/stack.h"

struct stack_line {
	char *text;	/* "at main (a.c:3)", or "... 12 more frames" */
	bool is_source; /* a line of the user's own code */
};

struct stack_lines {
	VEC(struct stack_line) list;
};

#define FRAMES_BRIEF 12
#define FRAMES_FULL 32

/* At most `most` frames, and the counts of those between and after them. */
struct stack_lines stack_lines_of(const json_t *stack, size_t most);
void stack_lines_free(struct stack_lines *lines);

#define auto_lines __attribute__((cleanup(stack_lines_free)))

/* "main (src/a.c:12)", "open64 (libc.so.6+0xf7e51)". */
char *phrase_frame(const json_t *frame);

/* Its strings are those of the JSON. */
struct frame frame_from(const json_t *json);

/* Whether it is a line of source outside the known runtimes, libraries and test frameworks. */
bool frame_is_users(const json_t *frame);
/* The innermost such frame, or nullptr. */
const json_t *users_frame(const json_t *stack);
/* The outermost one that a test framework called, or nullptr. */
const json_t *test_frame(const json_t *stack);

/* The number of frames up to the outermost line of a script; 0 for a native stack. */
size_t script_depth(const json_t *stack);
/* Whether a script has called native code other than its interpreter and the C library. */
bool is_in_extension(const json_t *stack);

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Reads a thread's frames from CPython's memory. This is compiled for three kinds of access, so the
 * includer first defines:
 *
 *   python_source   the type of what is read from
 *   python_read()   (source, to, size, address), which returns whether it could
 *   PYTHON_STEP     the linkage of the larger functions
 */
#pragma once

#include "python_types.h"

/*
 * A thread keeps its PyThreadState under a pthread key, which glibc stores a little above the
 * thread pointer; from 3.15 in a thread-local variable, below it.
 */
#define PYTHON_KEYS 0x300
#define PYTHON_SLOTS 64
#define PYTHON_LOCALS (-8 * PYTHON_SLOTS)

// clang-format off
static const struct python_layout python_layouts[] = {
	/*                    PyThreadState  cframe  frame                   code object                     str */
	{ PYTHON_KEYS,   10,  176, 48, 24,   0,  8,  100, 32, 24, 96,  0,  0, 176, 40,   0, { 112, 104, 120 }, 48, 72 },
	{ PYTHON_KEYS,   11,  152, 56,  0,   8, 16,   72, 32, 48, 56, 69, 68, 184, 72, 168, { 120, 112, 136 }, 48, 72 },
	{ PYTHON_KEYS,   12,  136, 56,  0,   0,  0,   72,  0,  8, 56, 70,  0, 192, 68, 176, { 120, 112, 136 }, 40, 56 },
	{ PYTHON_KEYS,   13,  152,  0, 72,   0,  0,   72,  0,  8, 56, 70,  0, 200, 68, 184, { 120, 112, 136 }, 40, 56 },
	{ PYTHON_KEYS,   14,  152,  0, 72,   0,  0,   80,  0,  8, 56, 74,  0, 208, 68, 192, { 120, 112, 136 }, 40, 56 },
	{ PYTHON_LOCALS, 15,  176,  0, 72,   0,  0,   80,  0,  8, 56, 74,  0, 208, 68, 192, { 120, 112, 136 }, 40, 56 },
};
// clang-format on

#define PYTHON_LAYOUTS (sizeof(python_layouts) / sizeof(*python_layouts))

#define PYTHON_POINTER_TAGS 3ULL
#define PYTHON_OWNED_BY_GENERATOR 1
#define PYTHON_OWNED_BY_C 3 /* or more: it lies on the native stack, and runs no code */

#define PYTHON_FIELD(type, fields, offset) (*(type *)((char *)(fields) + (offset)))

#ifdef __bpf__
#define python_keep_bounds(value) barrier_var(value)
#else
#define python_keep_bounds(value) (void)(value)
#endif

static __always_inline __u64 python_word(python_source source, __u64 address)
{
	__u64 word = 0;

	python_read(source, &word, sizeof(word), address);
	return word;
}

/* Starts at the innermost frame of a PyThreadState. */
static __always_inline void python_begin(python_source source, struct python_walk *walk,
					 __u64 state)
{
	const struct python_layout *layout = &walk->layout;

	walk->code_type = ~0ULL;
	walk->cframe = python_word(source, state + layout->cframe);
	walk->frame = python_word(source, layout->frame ? state + layout->frame
							: walk->cframe + layout->cframe_frame);
}

/* Appends a str, or the line table, to `code`. What cannot be read is left empty. */
PYTHON_STEP int python_copy_part(python_source source, struct python_walk *walk,
				 struct python_code *code, __u64 object, __u64 part)
{
	if (!walk || !code)
		return 0;

	__u64 width = 1, data = PYTHON_BYTES_DATA, most = PYTHON_TABLE_BYTES;

	/* An empty bytes object ends with the first byte of what would be a str's state. */
	if (!python_read(source, walk->header, PYTHON_STR_STATE + 1, object))
		most = 0;

	__u64 state = PYTHON_FIELD(__u8, walk->header, PYTHON_STR_STATE);

	if (part != PYTHON_LINE_TABLE) {
		width = PYTHON_STR_WIDTH(state);
		data = state & PYTHON_STR_ASCII ? walk->layout.ascii_size
						: walk->layout.compact_size;
		most = most && state & PYTHON_STR_COMPACT ? PYTHON_TEXT_BYTES : 0;
	}

	__u64 size = PYTHON_FIELD(__u64, walk->header, PYTHON_SIZE) * width, at = walk->code_bytes;

	size = size < most ? size : most;
	python_keep_bounds(size);
	if (size > PYTHON_TABLE_BYTES || at > 2 * PYTHON_TEXT_BYTES ||
	    !python_read(source, &code->bytes[at], size, object + data))
		size = 0;
	walk->code_bytes += size;
	python_keep_bounds(part);
	if (part < PYTHON_PARTS) {
		code->sizes[part] = size;
		code->widths[part] = width;
	}
	return 0;
}

enum python_found {
	PYTHON_BROKEN,	/* nothing further can be trusted */
	PYTHON_SKIPPED, /* a frame that Python's own tracebacks leave out too */
	PYTHON_ANCHOR,	/* frame->anchor is that of the last frame found */
	PYTHON_FOUND,
};

/* Reads the frame at walk->frame, and moves on to its caller. Returns an enum python_found. */
PYTHON_STEP int python_step(python_source source, struct python_walk *walk,
			    struct python_frame *frame)
{
	if (!walk || !frame)
		return PYTHON_BROKEN;

	const struct python_layout *layout = &walk->layout;
	void *fields = walk->frame_fields;

	if (!python_read(source, fields, layout->frame_size, walk->frame))
		return PYTHON_BROKEN;
	frame->anchor = walk->frame;
	walk->frame = PYTHON_FIELD(__u64, fields, layout->previous);
	if (layout->owner && PYTHON_FIELD(__u8, fields, layout->owner) >= PYTHON_OWNED_BY_C)
		return PYTHON_ANCHOR;

	/* Before 3.12 each native call of the interpreter has a cframe instead. */
	frame->anchor = 0;
	if (layout->cframe_previous) {
		frame->anchor = walk->cframe;
		if (!layout->is_entry || PYTHON_FIELD(__u8, fields, layout->is_entry))
			walk->cframe = python_word(source, walk->cframe + layout->cframe_previous);
	}
	frame->code = PYTHON_FIELD(__u64, fields, layout->code) & ~PYTHON_POINTER_TAGS;
	if (!python_read(source, walk->code_fields, layout->code_size, frame->code))
		return PYTHON_BROKEN;

	/* The size of a code object also tells versions apart that agree on the rest. */
	__u64 type = PYTHON_FIELD(__u64, walk->code_fields, PYTHON_TYPE);

	if (type != walk->code_type &&
	    python_word(source, type + PYTHON_BASIC_SIZE) != layout->code_size)
		return PYTHON_BROKEN;
	walk->code_type = type;
	if (!layout->first_traceable) {
		frame->instruction = PYTHON_FIELD(__s32, fields, layout->instruction);
		return PYTHON_FOUND;
	}

	/* The instructions follow the code object. */
	__s64 instruction = (__s64)(PYTHON_FIELD(__u64, fields, layout->instruction) - frame->code -
				    layout->code_size) >>
			    1;

	frame->instruction = (__s32)instruction;
	if ((__u64)instruction + 1 > PYTHON_FIELD(__u64, walk->code_fields, PYTHON_SIZE))
		return PYTHON_BROKEN;
	if (instruction < PYTHON_FIELD(__s32, walk->code_fields, layout->first_traceable) &&
	    PYTHON_FIELD(__u8, fields, layout->owner) != PYTHON_OWNED_BY_GENERATOR)
		return PYTHON_SKIPPED;
	return PYTHON_FOUND;
}

/* Copies the code object of the frame that was just found. */
static __always_inline void python_copy_code(python_source source, struct python_walk *walk,
					     struct python_code *code)
{
	walk->code_bytes = 0;
	code->first_line = PYTHON_FIELD(__u32, walk->code_fields, walk->layout.first_line);
	for (int part = 0; part < PYTHON_PARTS; part++)
		python_copy_part(source, walk, code,
				 PYTHON_FIELD(__u64, walk->code_fields, walk->layout.parts[part]),
				 part);
}

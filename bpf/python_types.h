/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A Python thread's frames as they are recorded, before any text or line table is decoded. */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

#define PYTHON_FRAMES 64
#define PYTHON_DEEPEST 1024 /* frames that are followed, with those that are not kept */
#define PYTHON_TEXT_BYTES 1024
#define PYTHON_TABLE_BYTES 16384
#define PYTHON_CODES 16384

/* Set in the id of a native stack that points into a file named python* or libpython*. */
#define STACK_IN_PYTHON 2
/* Set in the id of a stack of Python frames, which is in a map of its own. */
#define STACK_OF_PYTHON 4

/* Offsets and flags that are the same in every version. */
#define PYTHON_TYPE 8	     /* of any object */
#define PYTHON_SIZE 16	     /* of a str, a bytes or a code object */
#define PYTHON_BASIC_SIZE 32 /* of a type */
#define PYTHON_BYTES_DATA 32
#define PYTHON_STR_STATE 32
#define PYTHON_STR_COMPACT 0x20
#define PYTHON_STR_ASCII 0x40
#define PYTHON_STR_WIDTH(state) ((state) >> 2 & 7)

struct python_frame {
	__u64 code;	   /* a hash of its python_code */
	__s32 instruction; /* counted in units of two bytes */
	/*
	 * The low half of an address in the native frame that runs this one. 0 if that is the same
	 * as for its caller.
	 */
	__u32 anchor;
};

struct python_stack {
	__u32 minor; /* the version whose layout fitted; the helper checks it against the ELF file
		      */
	__u32 count;
	__u64 complete;				   /* it reaches the thread's first frame */
	struct python_frame frames[PYTHON_FRAMES]; /* innermost first */
};

enum python_part {
	PYTHON_NAME,
	PYTHON_FILE,
	PYTHON_LINE_TABLE,
	PYTHON_PARTS,
};

/* What is kept of a code object, which may be freed long before a report needs it. */
struct python_code {
	__u32 first_line;
	__u16 sizes[PYTHON_PARTS];
	__u16 widths[PYTHON_PARTS]; /* of a character, in bytes */
	/* The parts, with nothing between them, and then room for zeros. */
	__u8 bytes[2 * PYTHON_TEXT_BYTES + PYTHON_TABLE_BYTES + 64];
};

/* Offsets in CPython's structs, from its headers. 0 means that the version has no such field. */
struct python_layout {
	/* Where to look for the PyThreadState, from the thread pointer. */
	__s16 first_slot;
	__u8 minor;
	__u8 thread_id, cframe, frame; /* PyThreadState; without `frame` it is in the cframe */
	__u8 cframe_frame, cframe_previous;
	__u8 frame_size, code, previous, instruction, owner, is_entry;
	__u8 code_size, first_line, first_traceable, parts[PYTHON_PARTS];
	__u8 ascii_size, compact_size; /* of the header of a str */
} __attribute__((aligned(8)));

/* The state of a walk along one thread's frames. Any __u8 offset stays inside the buffers. */
struct python_walk {
	struct python_layout layout;
	__u64 thread_pointer;
	__u64 frame, cframe, code_type;
	__u64 hash, code_bytes, candidate, tries, most, cut;
	__u64 frame_fields[33], code_fields[33], header[5];
};

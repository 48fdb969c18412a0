/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A user stack as the kernel side records it, before any unwinding. */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

#define STACK_BYTES 16384 /* how far above the stack pointer a record reaches */
#define STACK_PAGE_BYTES 4096ULL
#define STACK_WORDS 144
#define STACK_MODULES 12
#define VDSO_FILE (~0ULL) /* the vDSO's id: it has no file, and is never announced */

/* An executable file mapping that the stack points into. */
struct stack_module {
	__u64 file; /* the id that the file's EVENT_FILE announced */
	__u64 start;
	__u32 length;
	__u32 page_offset; /* of start in the file, in units of STACK_PAGE_BYTES */
};

/*
 * Only the words that an unwinder can use are kept: those that point into executable memory, and
 * those that point further up the stack. Every other word reads as zero, as do bp and bx when they
 * point outside the stack.
 */
struct raw_stack {
	__u64 ip, sp, bp, bx;
	__u32 word_count, module_count;
	struct stack_module modules[STACK_MODULES];
	__u16 positions[STACK_WORDS]; /* ascending; words[i] stood at sp + 8 * positions[i] */
	__u64 words[STACK_WORDS];
};

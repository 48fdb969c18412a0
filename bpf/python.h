/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "scratch.h"

/*
 * Given the id of the current thread's native stack, returns that of a stack which also has up
 * to `most` of its Python frames; or the same, if it has none.
 */
__u64 python_stack_capture(__u32 proc, __u64 native, __u32 most);

/* This keeps all other programs from paying for a search for Python frames. */
static __always_inline bool is_named_like_python(__u64 file)
{
	__u64 name = read_word((__u64)READ(AS(file, file), f_path.dentry, d_name.name));

	return name << 16 == 0x6e6f687479700000 /* python */ ||
	       name == 0x6f6874797062696c /* libpytho */;
}

/* False if the current thread is known to be in no Python code. */
int python_may_have_frames(__u32 proc);

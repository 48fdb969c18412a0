/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "books.h"

/* By the task's address. */
MAP(untracked, HASH, __u64, struct untracked_task, 16384, BPF_F_NO_PREALLOC);

/* There is no slot for this task of that account. Returns 0. */
int untracked_add(__u64 task, __u32 account);

/* For a new task whose creator, the current task, is no member. */
int untracked_inherit(__u64 task, __u64 creator);

static __always_inline void untracked_forget(const void *task)
{
	if (shared.any_untracked)
		bpf_map_delete_elem(&untracked, &task);
}

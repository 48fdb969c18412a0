/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Who made each shared mapping. */
#pragma once

#include "books.h"

/* The current thread has called mmap(). */
int mapping_made(struct thread *thread, __u64 address, __u32 protection, __u32 flags);

/* Fills in the origin of the mapping that starts there. Returns false if its mmap() was not seen.
 */
int mapping_origin(const struct proc *proc, __u64 address, struct origin *origin);

/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the hooks for --max-write and for files in memory share with the loader. */
#pragma once

#include "event_types.h"

/*
 * What --max-write limits. The kernel counts all of a large folio as written when one byte of it
 * is, which can be 500 times too much, so what it counted beyond the lengths of the writes is taken
 * off. Space that is reserved is usually written later, so it is not added.
 */
static inline __u64 account_written(const struct account *account)
{
	__s64 written = (__s64)account->counters.of[COUNTER_STORAGE_WRITTEN];
	__s64 overcounted = account->overcounted_bytes, reserved = (__s64)account->reserved_bytes;

	if (overcounted > 0)
		written -= overcounted;
	return written > reserved ? written : reserved;
}

/* The resident bytes that an account's members have put into memfds and files in tmpfs. */
struct memory_files {
	__s64 unmapped; /* of files that nobody has mapped since the reading before */
	__s64 mapped;	/* of the others, which RSS may count too */
	struct largest_file {
		__s64 bytes;
		__u32 pid, uid; /* with `comm`, of the first member to fill it */
		char comm[COMM_SIZE];
		struct names names;
	} largest;
};

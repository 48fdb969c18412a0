/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The ledger: our copy of each fd table. Events update it; scans correct it from the kernel's. */
#pragma once

#include "books.h"

#define CHUNK_FDS (64 * CHUNK_WORDS)

/* An fd's file and epoch at a baseline. If dup2() restores that file, the epoch is restored too. */
struct fd_mark {
	__u64 identity;
	__u32 epoch;
};

/* Outlives its fd, since the number will likely be used again. */
struct fd_note {
	__u64 identity;
	struct origin origin; /* read it with origin_of() */
	/*
	 * A scan on another CPU may come on the fd just as its event is being noted. So it leaves
	 * `origin` alone, and puts its epoch + 1 in the low half of this word, unless the high
	 * half, which counts the writes of `origin`, has moved since it looked.
	 */
	__u64 scan_sequence;
	struct fd_mark outer; /* as of the last fork, exec or outermost baseline */
	struct fd_mark inner; /* or of a baseline since */
};

static __always_inline struct origin origin_of(const struct fd_note *note)
{
	__u32 found_in = *(volatile __u64 *)&note->scan_sequence;

	return found_in ? (struct origin){ .epoch = found_in - 1 } : note->origin;
}

/* Both by table and index; see ledger_key(). */
MAP(fd_chunks, HASH, __u64, struct fd_chunk, 16384, BPF_F_NO_PREALLOC);
MAP(fd_notes, HASH, __u64, struct fd_note, 1, BPF_F_NO_PREALLOC);

static __always_inline __u64 ledger_key(__u32 table, __u32 index)
{
	return (__u64)table << 32 | index;
}

static __always_inline struct fd_chunk *chunk_of(struct fd_table *table, __u32 fd)
{
	__u64 key = ledger_key(table->slot, fd / CHUNK_FDS);

	return fd < CHUNK_FDS ? &table->first : bpf_map_lookup_elem(&fd_chunks, &key);
}

static __always_inline bool keeps_notes(const struct fd_table *table)
{
	return table->epoch;
}

static __always_inline struct fd_note *note_of(__u32 table, __u32 fd)
{
	__u64 key = ledger_key(table, fd);

	return bpf_map_lookup_elem(&fd_notes, &key);
}

#define WORD_OF(fd) ((fd) / 64 % CHUNK_WORDS)
#define BIT_OF(fd) (1ULL << (fd) % 64)

/*
 * An fd is marked by its open event (TOLD), by a scan (FOUND), or by both. The two marks share a
 * word, so that exactly one of them sees no earlier mark and counts the fd.
 */
#define TOLD(fd) (1ULL << (fd) % 32)
#define FOUND(fd) (TOLD(fd) << 32)
#define OPEN(fd) (0x100000001ULL << (fd) % 32)

static __always_inline __u64 *marks_of(struct fd_chunk *chunk, __u32 fd)
{
	return &chunk->marks[fd / 32 % (2 * CHUNK_WORDS)];
}

/* The counterpart of a word in the kernel's bitmap of open fds. */
static __always_inline __u64 open_bits(const struct fd_chunk *chunk, __u64 word)
{
	if (!chunk)
		return 0;

	const __u64 *marks = &chunk->marks[word % CHUNK_WORDS * 2];

	return (__u32)(marks[0] | marks[0] >> 32) | (marks[1] | marks[1] >> 32) << 32;
}

static __always_inline bool ledger_has(struct fd_table *table, __u32 fd)
{
	struct fd_chunk *chunk = chunk_of(table, fd);

	return chunk && *marks_of(chunk, fd) & OPEN(fd);
}

/* A walk over the set bits of a sequence of words, one step a round of bpf_loop(). */
struct bit_walk {
	__u64 bits; /* what is left of the word before `next` */
	__u64 next;
};

static __always_inline __u32 take_lowest(struct bit_walk *walk)
{
	__u64 bits = walk->bits;

	walk->bits = bits & (bits - 1);
	return 64 * (walk->next - 1) + count_bits((bits & -bits) - 1);
}

enum scan_flag {
	SCAN_DRY = 1 << 0,	  /* only tell whether there is a new fd */
	SCAN_DEEP = 1 << 1,	  /* also look for an fd that is another file than its note says */
	SCAN_COPIES = 1 << 2,	  /* new fds were copied, not opened */
	SCAN_INHERIT = 1 << 3,	  /* all that is open is from before epoch 1 */
	SCAN_MARK = 1 << 4,	  /* remember what each fd is now */
	SCAN_MARK_INNER = 1 << 5, /* the same, without forgetting the last SCAN_MARK */
};

struct scan {
	__u32 flags;
	__u32 notes_from;     /* the table that this one is a copy of */
	struct origin origin; /* of new fds */
};

/* These two return whether an account is past its limit on fds. */
int fd_arrived(struct fd_table *table, __u32 fd, const struct origin *origin, __u32 by_dup2);
int table_scan(struct fd_table *table, const struct scan *scan);
int fd_left(struct fd_table *table, __u32 fd);

static __always_inline int table_rescan(struct fd_table *table, __u32 flags)
{
	struct scan scan = { .flags = flags };

	return table_scan(table, &scan);
}

/* How many fds an account's ledgers have that its tables do not. Changes nothing. */
__u32 fds_closed_unseen(__u32 account);

/* Gives a thread a ledger of its own for `files`, in place of the one that it had. */
int table_open(struct thread *thread, __u64 files, __u32 flags);
/* Returns whether the thread was the last user; table_close() is then due. */
int table_leave(struct thread *thread);
int table_close(struct fd_table *table);

/* The current thread's ledger. A table can be unshared without any event. */
static __always_inline struct fd_table *table_of(struct thread *thread, struct task_struct *task)
{
	struct fd_table *table = table_at(thread->table);

	if (!table || !thread->table)
		return nullptr;
	if (table->files == (__u64)task->files)
		return table;
	table_open(thread, address_of(task->files), SCAN_COPIES);
	return thread->table ? table_at(thread->table) : nullptr;
}

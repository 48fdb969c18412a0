// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * Fd events come after the fact, so those of several threads can be out of order. Every change is
 * one atomic operation on one word, and a hook that may be late reads the kernel's table again.
 */
#include "ledger.h"
#include "stacks.h"

static const struct fd_chunk empty_chunk;
static const struct fd_note empty_note;

static __always_inline bool is_shared(const struct fd_table *table)
{
	return table->users > 1;
}

/*
 * Tells one open file from another. The kernel soon reuses a file's address, and that of a socket's
 * or a pipe's inode, so where events can be skipped the inode number is added.
 */
static __always_inline __u64 identity_of(__u64 file)
{
	struct inode *inode = READ(AS(file, file), f_inode);
	__u64 identity = file ^ (__u64)inode << 20;

	return settings.skips_fd_events ? mix(identity, READ(inode, i_ino)) : identity;
}

static __always_inline int post(struct fd_table *table, __s64 tally)
{
	__s64 live = tally_live(atomic_add(&table->tally, tally) + tally);

	if (live > table->peak)
		table->peak = live;
	if (live > table->recent_peak)
		table->recent_peak = live;

	/* Most accounts have no parent, which saves the second call. */
	__u32 step = level_step(table->account, LEVEL_FDS, tally, 0), parent = step & ~PAST_LIMIT;

	return (int)(step / PAST_LIMIT) | (parent ? level_change(parent, LEVEL_FDS, tally, 0) : 0);
}

/* The caller looks whether the entry is there: another thread may have added it. */
static __always_inline void add_entry(void *map, __u64 key, const void *value, enum pool pool,
				      const struct fd_table *table)
{
	if (quota_charge(pool, table->quota) &&
	    (int)bpf_map_update_elem(map, &key, value, BPF_NOEXIST))
		quota_refund(pool, table->quota);
}

static __always_inline void delete_entry(void *map, __u64 key, enum pool pool,
					 const struct fd_table *table)
{
	if (!(int)bpf_map_delete_elem(map, &key))
		quota_refund(pool, table->quota);
}

/* Allocates the fd's chunk and, where notes are kept, its note, unless they exist. */
__weak int make_room(struct fd_table *table, __u32 fd)
{
	if (!table)
		return false;
	if (!chunk_of(table, fd))
		add_entry(&fd_chunks, ledger_key(table->slot, fd / CHUNK_FDS), &empty_chunk,
			  POOL_FD_CHUNKS, table);

	struct fd_chunk *chunk = chunk_of(table, fd);

	if (!chunk)
		return lose(table->account, LOST_FDS);
	for (int tries = 0; tries < 2 && table->words <= fd / 64; tries++)
		__sync_val_compare_and_swap(&table->words, table->words, fd / 64 + 1);
	if (!keeps_notes(table))
		return true;
	add_entry(&fd_notes, ledger_key(table->slot, fd), &empty_note, POOL_FD_NOTES, table);
	if (!note_of(table->slot, fd))
		lose(table->account, LOST_FDS);
	else
		__sync_fetch_and_or(&chunk->noted[WORD_OF(fd)], BIT_OF(fd));
	return true;
}

static __always_inline struct fd_chunk *chunk_with_room(struct fd_table *table, __u32 fd)
{
	struct fd_chunk *chunk = chunk_of(table, fd);

	if (chunk && fd / 64 < table->words &&
	    (!keeps_notes(table) || chunk->noted[WORD_OF(fd)] & BIT_OF(fd)))
		return chunk;
	return make_room(table, fd) ? chunk_of(table, fd) : nullptr;
}

/* These two return the marks that the fd had. */
static __always_inline __u64 mark(struct fd_chunk *chunk, __u32 fd, __u64 marks)
{
	return __sync_fetch_and_or(marks_of(chunk, fd), marks) & OPEN(fd);
}

static __always_inline __u64 unmark(struct fd_chunk *chunk, __u32 fd, __u64 marks)
{
	return __sync_fetch_and_and(marks_of(chunk, fd), ~marks) & OPEN(fd);
}

static __always_inline void write_note(struct fd_note *note, __u64 identity,
				       const struct origin *origin, __u32 epoch)
{
	note->identity = identity;
	note->origin.time = origin->time;
	note->origin.made_in = origin->made_in;
	note->origin.epoch = epoch;
	stack_assign(&note->origin.stack, origin->stack);
	store_release(&note->scan_sequence, (note->scan_sequence | 0xffffffff) + 1);
}

/* If dup2() has restored the file that this fd had at a baseline, the fd keeps its old epoch. */
static __always_inline __u32 epoch_if_put_back(const struct fd_note *note, __u64 identity,
					       __u32 now)
{
	if (identity == note->outer.identity)
		return note->outer.epoch;
	return identity == note->inner.identity ? note->inner.epoch : now;
}

__weak int fd_arrived(struct fd_table *table, __u32 fd, const struct origin *origin, __u32 by_dup2)
{
	struct fd_chunk *chunk = table && origin ? chunk_with_room(table, fd) : nullptr;

	if (!chunk)
		return false;

	__u64 file = keeps_notes(table) || is_shared(table) ? own_file_at(fd) : ~0ULL;

	/* Another thread has closed it already. */
	if (!file)
		return post(table, TALLY_MADE);

	/* If marks were set, a scan has already counted this fd, or dup2() replaced an open one. */
	__u64 had = mark(chunk, fd, TOLD(fd));
	__s64 tally = had == FOUND(fd) && !by_dup2 ? 0 : TALLY_MADE + !had;
	struct fd_note *note = keeps_notes(table) ? note_of(table->slot, fd) : nullptr;

	if (note) {
		__u64 identity = identity_of(file);
		__u32 epoch = table->epoch;

		if (by_dup2)
			epoch = epoch_if_put_back(note, identity, epoch);
		write_note(note, identity, origin, epoch);
	}
	return post(table, tally);
}

__weak int fd_left(struct fd_table *table, __u32 fd)
{
	struct fd_chunk *chunk = table ? chunk_of(table, fd) : nullptr;

	/* Another thread may have reused the number, and its open may be booked already. */
	if (!chunk || (is_shared(table) && file_at(table->files, fd)) ||
	    !unmark(chunk, fd, OPEN(fd)))
		return 0;
	/* Or that open was booked between the check above and unmark(). */
	if (is_shared(table) && file_at(table->files, fd)) {
		__u64 had = mark(chunk, fd, TOLD(fd));

		if (!had)
			return 0;
		if (had == FOUND(fd))
			unmark(chunk, fd, TOLD(fd));
	}
	return post(table, -1);
}

/* Returns whether the scan is the first to know of the fd, and so counts it. */
static __always_inline bool find(struct fd_table *table, struct fd_chunk *chunk, __u32 fd,
				 bool is_copy)
{
	if (*marks_of(chunk, fd) & OPEN(fd) || mark(chunk, fd, is_copy ? TOLD(fd) : FOUND(fd)))
		return false;
	/* It may be closed by now. Undo our mark, unless a later open has relied on it. */
	return is_copy || file_at(table->files, fd) || unmark(chunk, fd, FOUND(fd)) != FOUND(fd);
}

/* Returns whether the fd is new to the ledger. */
__weak int scan_fd(struct fd_table *table, const struct scan *scan, __u32 fd, __u64 file)
{
	struct fd_chunk *chunk = table && scan ? chunk_with_room(table, fd) : nullptr;

	if (!chunk)
		return false;

	__u32 flags = scan->flags;
	struct fd_note *note = keeps_notes(table) ? note_of(table->slot, fd) : nullptr;
	__u64 scan_sequence = note ? load_acquire(&note->scan_sequence) : 0;
	bool is_new = find(table, chunk, fd, flags & SCAN_COPIES);

	if (!note)
		return is_new;

	__u64 identity = identity_of(file);
	struct fd_note *original = note_of(scan->notes_from, fd);

	if (flags & SCAN_INHERIT) {
		write_note(note, identity, &empty_note.origin, 0);
	} else if (original && original->identity == identity) {
		struct origin origin = origin_of(original);

		write_note(note, identity, &origin, origin.epoch);
	} else if (is_new || note->identity != identity) {
		__u32 epoch = table->epoch;

		if (settings.skips_fd_events)
			epoch = epoch_if_put_back(note, identity, epoch);
		if (scan->origin.made_in)
			write_note(note, identity, &scan->origin, table->epoch);
		else if (compare_and_swap(&note->scan_sequence, scan_sequence,
					  scan_sequence >> 32 << 32 | (epoch + 1)))
			note->identity = identity;
	}
	if (flags & (SCAN_INHERIT | SCAN_MARK | SCAN_MARK_INNER))
		note->inner = (struct fd_mark){ identity, origin_of(note).epoch };
	if (flags & (SCAN_INHERIT | SCAN_MARK))
		note->outer = note->inner;
	return is_new;
}

struct scanning {
	struct fd_table *table;
	const struct scan *scan;
	struct bit_walk walk;
	__u64 words, open_fds, files, found;
};

static long scan_step(__u64 round, struct scanning *scanning)
{
	struct fd_table *table = scanning->table;
	struct bit_walk *walk = &scanning->walk;
	__u32 flags = scanning->scan->flags;

	if (!walk->bits) {
		__u64 word = walk->next;

		if (word >= scanning->words)
			return LOOP_DONE;

		struct fd_chunk *chunk = word < table->words ? chunk_of(table, 64 * word) : nullptr;
		__u64 real = read_word(scanning->open_fds + 8 * word);
		__u64 ours = open_bits(chunk, word);

		walk->bits = keeps_notes(table) && flags & SCAN_DEEP ? real | ours : real ^ ours;
		walk->next = word + 1;
		return LOOP_ON;
	}

	__u32 fd = take_lowest(walk);
	__u64 file = read_word(scanning->files + 8ULL * fd);

	if (!file)
		fd_left(table, fd);
	else if (flags & SCAN_DRY)
		scanning->found++;
	else
		scanning->found += scan_fd(table, scanning->scan, fd, file);
	return LOOP_ON;
}

__weak int table_scan(struct fd_table *table, const struct scan *scan)
{
	if (!table || !scan)
		return false;

	struct fdtable *real = READ(AS(files_struct, table->files), fdt);
	struct scanning scanning = {
		.table = table,
		.scan = scan,
		.walk = { .bits = opaque_zero(), .next = opaque_zero() },
		.found = opaque_zero(),
		.words = READ(real, max_fds) / 64,
		.open_fds = (__u64)READ(real, open_fds),
		.files = (__u64)READ(real, fd),
	};

	if (bpf_loop(LOOP_MAX, scan_step, &scanning, 0) == LOOP_MAX)
		lose(table->account, LOST_FDS);

	__s64 found = scanning.found;

	if (!found || scan->flags & SCAN_DRY)
		return found > 0;
	if (scan->flags & SCAN_COPIES)
		fds_copied(table->account, found);
	return post(table, scan->flags & SCAN_COPIES ? found : found * (TALLY_MADE + 1));
}

struct audit {
	__u64 account, slot, word, gone;
};

static long audit_step(__u64 round, struct audit *audit)
{
	struct fd_table *table = table_at(audit->slot);
	__u64 word = audit->word++;

	if (!table || audit->slot > shared.used[POOL_TABLES])
		return LOOP_DONE;
	if (!table->files || word >= table->words ||
	    (!word && !account_within(table->account, audit->account))) {
		audit->slot++;
		audit->word = opaque_zero();
		return LOOP_ON;
	}

	__u64 open_fds = (__u64)READ(AS(files_struct, table->files), fdt, open_fds);

	audit->gone += count_bits(open_bits(chunk_of(table, 64 * word), word) &
				  ~read_word(open_fds + 8 * word));
	return LOOP_ON;
}

__weak __u32 fds_closed_unseen(__u32 account)
{
	struct audit audit = { account, opaque_zero(), opaque_zero(), opaque_zero() };

	bpf_loop(LOOP_MAX, audit_step, &audit, 0);
	return audit.gone;
}

struct forgetting {
	struct fd_table *table;
	struct bit_walk walk;
};

static long forget_step(__u64 round, struct forgetting *forgetting)
{
	struct fd_table *table = forgetting->table;
	struct bit_walk *walk = &forgetting->walk;
	__u64 key;

	if (walk->bits) {
		key = ledger_key(table->slot, take_lowest(walk));

		struct fd_note *note = bpf_map_lookup_elem(&fd_notes, &key);

		if (note)
			stack_assign(&note->origin.stack, 0);
		delete_entry(&fd_notes, key, POOL_FD_NOTES, table);
		return LOOP_ON;
	}

	__u64 word = walk->next;

	if (word >= table->words)
		return LOOP_DONE;

	struct fd_chunk *chunk = chunk_of(table, 64 * word);

	walk->bits = chunk ? chunk->noted[word % CHUNK_WORDS] : 0;
	walk->next = word + 1;
	key = ledger_key(table->slot, word / CHUNK_WORDS);
	if (word >= CHUNK_WORDS &&
	    (word % CHUNK_WORDS == CHUNK_WORDS - 1 || word + 1 == table->words))
		delete_entry(&fd_chunks, key, POOL_FD_CHUNKS, table);
	return LOOP_ON;
}

__weak int table_close(struct fd_table *table)
{
	if (!table)
		return 0;

	struct forgetting forgetting = { table, { opaque_zero(), opaque_zero() } };
	__s64 live = tally_live(table->tally);

	level_change(table->account, LEVEL_FDS, -live, 0);
	fds_copied(table->account, -live);
	bpf_loop(LOOP_MAX, forget_step, &forgetting, 0);
	table->files = 0;
	return slot_give_back(POOL_TABLES, table->slot, table->quota);
}

__weak int table_leave(struct thread *thread)
{
	__u32 slot = thread ? atomic_swap(&thread->table, 0) : 0;
	struct fd_table *table = table_at(slot);
	struct proc *proc = thread ? proc_at(thread->proc) : nullptr;

	if (!slot || !table || !proc)
		return false;
	proc->fds_peak = max(proc->fds_peak, table->peak);
	return atomic_add(&table->users, -1) == 1;
}

__weak int table_open(struct thread *thread, __u64 files, __u32 flags)
{
	struct proc *proc = thread ? proc_at(thread->proc) : nullptr;

	if (!proc)
		return false;

	struct scan scan = { .flags = flags, .notes_from = thread->table };
	struct fd_table *old = table_at(thread->table);
	__u32 quota = thread->quota, slot = slot_take(POOL_TABLES, quota);
	struct fd_table *table = table_at(slot);
	bool was_last = table_leave(thread), past_limit = false;

	if (slot && table && old) {
		*table = (struct fd_table){
			.files = files,
			.account = proc->account,
			.users = 1,
			.slot = slot,
			.quota = quota,
		};
		table->epoch = old->epoch ?: !!(account_flags(proc->account) & ACCOUNT_ORIGINS);
		thread->table = slot;
		past_limit = table_scan(table, &scan);
	} else {
		lose(proc->account, LOST_FDS);
	}
	if (was_last)
		table_close(old);
	return past_limit;
}

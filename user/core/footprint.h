/* The memory of an account's processes together, with each shared page counted once. */
#pragma once

#include "base/memory.h"
#include "kernel/enforcement.h"
#include "kernel/members.h"

struct holder;
struct rollup;

struct footprint {
	struct engine *engine;
	uint32_t account;
	uid_t owner;
	int64_t limit;			/* it is measured closely only where it may be above this */
	void (*changed)(void *context); /* footprint_update() has news to take in */
	void *context;

	int64_t at_least;	/* bytes, as of the last update */
	int64_t safe_until;	/* it is within the limit until account.touched_bytes passes this */
	int64_t shared_at_most; /* its part of the machine's shared memory */
	bool unreadable; /* it may have been over the limit, in processes that we cannot inspect */
	uint64_t retry_at; /* when footprint_update() can go on with what it has put off, or 0 */

	VEC(struct holder) holders; /* in the order of their slots */
	uint64_t update_began;	    /* 0 between updates */
	int64_t resident, touched;
	int64_t room; /* the limit, less the files in memory that nobody maps */
	struct rollup *reading;
	struct round {
		bool under_way, denied;
		bool outdated; /* processes have come or gone since it began */
		int64_t touched, at_most;
	} round;
	uint64_t rounds_paid_until, rereads_paid_until;
};

/*
 * Counts the processes that have changed, and those that were last counted before `fresh_after`.
 * It takes a few milliseconds at most, and returns -EAGAIN if it must be called again to finish.
 */
int footprint_update(struct footprint *footprint, uint64_t fresh_after);
void footprint_free(struct footprint *footprint);

/* Follows machine code without running it, for frames that no table describes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum x86_flow {
	X86_NEXT,
	X86_CALL,   /* taken to have returned */
	X86_BRANCH, /* goes on, or to the target */
	X86_JUMP,
	X86_RETURN,
	X86_TRAP,
	X86_UNKNOWN, /* its length, or what it does to sp */
};

struct x86_state {
	uint64_t ip, sp, bp;
	uint64_t pushed_at, pushed_bp; /* a push of bp that was followed, and so is not in memory */
	enum x86_flow flow;	       /* of the last instruction */
	uint64_t target;	       /* its target; 0 if that is indirect */
};

struct x86_memory {
	void *context;
	uint64_t (*number)(void *context, uint64_t address, size_t size);
};

/* Is shown the state after an instruction, and says whether to go further on that path. */
typedef bool x86_visit_fn(void *context, const struct x86_state *state);

/*
 * Visits a bounded number of instructions, nearest first, on both sides of each branch. A return
 * leaves sp at its address. Returns false if some path was too long.
 */
bool x86_follow(struct x86_memory memory, struct x86_state start, x86_visit_fn *visit,
		void *context);

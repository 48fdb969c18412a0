/*
 * The second pass of a scenario whose memory grows steadily, with probes on the allocator. Whoever
 * drives it repeats, until the batch is 0: run heap_pass_batch() iterations, and call
 * heap_pass_sample(). It never changes a verdict: what goes wrong becomes a note in its result.
 */
#pragma once

#include "report/scenario.h"

struct heap_pass;

struct heap_pass_setup {
	int proc_dir; /* the folder in /proc of the process that was measured */
	bool with_descendants;
	bool is_ours;	     /* it ends with the soak, so nobody need wait for the probes to go */
	const char *refusal; /* why there is to be no pass, or nullptr */
};

/* Returns nullptr if there is nothing to run. The scenario must last until heap_pass_end(). */
struct heap_pass *heap_pass_start(struct scenario *scenario, const struct heap_pass_setup *setup);
uint64_t heap_pass_batch(const struct heap_pass *pass);
void heap_pass_sample(struct heap_pass *pass);
/* Removes the probes, and frees it. `why` is what cut it short, or nullptr. */
void heap_pass_end(struct heap_pass *pass, const char *why);

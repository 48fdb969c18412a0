/* Probes on the allocators of some members, and what they have seen. It needs engine_setup.heap. */
#pragma once

#include <sys/types.h>

#include "base/memory.h"
#include "bpf/heap_types.h"
#include "kernel/engine.h"

enum probe_place {
	PROBE_ENTRY,
	PROBE_RETURN,	   /* a uretprobe, at the function's first instruction */
	PROBE_INSTRUCTION, /* an instruction that returns */
};

/* It changes the code of that one process, whoever else has the file mapped. */
struct heap_probe {
	pid_t pid;
	int file; /* an fd */
	uint64_t offset;
	enum probe_place place;
	enum heap_call call;
};

struct heap_probes {
	VEC(struct heap_probe) list;
};

/* For at most HEAP_PROCS members. The probes stay until the engine closes. */
int heap_watch(struct engine *engine, const struct heap_probes *probes);

struct heap_counts {
	uint64_t unknown_frees; /* in that period */
	uint64_t lost;		/* so far */
};

typedef void heap_sums_fn(void *context, uint64_t stack, const struct heap_sums *sums);

/* Tells what is still allocated from each stack, and begins the next period. */
int heap_end_period(struct engine *engine, struct heap_counts *counts, heap_sums_fn *listener,
		    void *context);

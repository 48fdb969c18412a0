/*
 * What this host allows. Each check returns 0, or a negative errno with the cause and the remedy.
 */
#pragma once

#include <stdbool.h>

#include "kernel/kernel_types.h"

int probe_btf(void);
int probe_capabilities(void);
int probe_fentry(const struct kernel_types *types);

/* How kernels differ in where and how our hooks must be attached. */
struct traits {
	/* A task can be preempted in a tracepoint's program. */
	bool preempts_tracepoints;
	/* Until that task goes on, the program is skipped on its CPU. */
	bool skips_tracepoints;
	/* sched_process_exit comes before the address space is given up. */
	bool exit_has_memory;
};

struct traits probe_traits(const struct kernel_types *types);

/* Whether BURSAR_DEBUG is set. */
bool probe_debugging(void);
/* Sends libbpf's own messages to stderr when debugging, and otherwise nowhere. */
void probe_route_messages(void);

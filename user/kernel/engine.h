/* One load of the BPF programs. It serves many accounts. */
#pragma once

#include <stdint.h>

#include "bpf/write_types.h"
#include "config/options.h"

#define DEFAULT_CAPACITY 32768
#define DEFAULT_ACCOUNTS 256

struct engine_setup {
	enum fd_source fd_source;
	uint32_t capacity; /* live threads; half as many processes. 0 for the default */
	uint32_t accounts; /* 0 for the default */
	bool cpu_only;	   /* load nothing for fds */
	bool shm;	   /* --leaks=shm */
	bool leaks;	   /* make room for many leaks at once */
	bool heap;	   /* load what kernel/heap.h needs */
	bool detach_later; /* closing need not wait until its uprobes are gone */

	/* A program is loaded at its first use, unless one of these asks for it at the start. */
	bool resident;		/* all: it serves job after job, and none may wait for a load */
	bool takes_evidence;	/* see engine_takes_evidence() */
	bool evidence_can_wait; /* no such limit is short, so load that in the background */
	bool one_command;	/* only the short way to adopt: it will likely adopt nothing else */
	bool mappings_at_exit;
	bool limits_writes, limits_memory;
	bool cgroups;
};

/* Whether such a job may be stopped from user space, which first asks for its threads' stacks. */
bool engine_takes_evidence(const struct options *options);

/* What the one job of `run` or `attach` needs. */
struct engine_setup engine_setup_for(const struct options *options);

struct engine;

int engine_open(struct engine **engine, const struct engine_setup *setup);
void engine_close(struct engine *engine);

/* Readable when an urgent event waits. */
int engine_fd(const struct engine *engine);
/* Hands the listeners all that is in the ring now. */
void engine_drain(struct engine *engine);
/* About a millisecond's worth of it. Returns whether that was all. */
bool engine_drain_slice(struct engine *engine);
/*
 * Leaks that found the ring crowded wait in a map. This hands on a batch of them, and returns
 * whether none is left from before `until`. engine_drain_all() goes on until that is so.
 */
bool engine_drain_spill(struct engine *engine, uint64_t until);
void engine_drain_all(struct engine *engine, uint64_t until);

/* Whether our PIDs are the host's. */
bool engine_sees_host(const struct engine *engine);

/* What this kernel leaves in a task's CPU time, though the task did not run. */
struct cpu_includes {
	bool steal, interrupts;
};

struct cpu_includes engine_cpu_includes(const struct engine *engine);

/* "fentry" or "syscall"; nullptr if fds are not followed. */
const char *engine_fd_source(const struct engine *engine);
/* Why fentry is not the source, if it was tried; else nullptr. */
const char *engine_fentry_refusal(const struct engine *engine);

/* Since the load, on the whole machine, because their program was already running. */
uint64_t engine_skipped_fd_events(const struct engine *engine);

/* The memory of all its maps, as the kernel reports it. */
uint64_t engine_memory(const struct engine *engine);

/* What the files of this folder share. */
#pragma once

/* Only here can the kernel's live records be reached; everyone else gets copies and setters. */
#ifndef BURSAR_KERNEL_FOLDER
#error "kernel/internal.h is only for the files of user/kernel"
#endif

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/memory.h"
#include "kernel/accounts.h"
#include "kernel/engine.h"
#include "kernel/links.h"
#include "kernel/probe.h"
#include "kernel/programs.h"

/* Programs that are attached together, and only while an account needs them. */
enum hook_set {
	HOOKS_ALWAYS,
	HOOKS_FDS,
	HOOKS_EXIT_MAPPINGS,
	HOOKS_EXIT_THREADS,
	HOOKS_CGROUPS,
	HOOKS_TRANSFERS,
	HOOKS_DISKS,
	HOOKS_WRITES,
	HOOKS_MEMORY_FILES,
	HOOKS_SHM,
	HOOKS_HEAP,
	HOOKS_NONE, /* never attached: we run these ourselves */
	HOOK_SET_COUNT,
};

struct chosen_hook {
	const struct hook *hook; /* its row in the table */
	const struct bpf_program *program;
};

struct hooks {
	VEC(struct chosen_hook) chosen;
	struct links links;
	unsigned users;
	bool attached;
};

enum slot_use {
	SLOT_FREE,
	SLOT_OPEN,
	SLOT_RETIRED, /* closed, but the kernel may still refer to it */
};

/* Our side of an account. */
struct slot {
	enum slot_use use;
	unsigned hook_sets; /* a bit for each that it holds */
	unsigned children;  /* that are not free */
	uint32_t lender;    /* the slot of the process whose threads were moved into it */
	uint64_t opened_at, retired_at;
	uint64_t list_floor_ns;
	account_listener_fn *listener;
	void *context;
	VEC(int) cgroup_fds;
};

/* See engine_drain_spill(). */
struct spill {
	uint64_t drained_until, pass_began;
	uint32_t total; /* shared->spilled, when the last pass began */
	uint32_t bucket;
};

/* See queries.c. */
struct queries {
	account_listener_fn *listener; /* of the question under way */
	void *context;
	uint32_t last_sent, last_seen; /* markers */
	unsigned long count;
	uint64_t shm_questions;
	uint64_t ring_held_until;
};

struct quota_user {
	uid_t uid;
	unsigned accounts; /* that are not free: open, or closed and still referred to */
};

struct catalog;

struct engine {
	struct engine_setup setup;
	struct bursar_bpf *bpf; /* has the maps; see programs.h for its programs */
	struct programs *programs;
	struct traits traits;
	char *fentry_refusal;
	struct shared_state *shared;
	struct ring_buffer *ring;
	struct hooks hooks[HOOK_SET_COUNT];
	struct account *accounts;
	struct thread *threads;
	struct proc *procs;
	struct fd_table *tables;
	struct slot *slots;
	uint32_t next_slot, slots_used, slots_held, last_serial;
	struct catalog *catalog;
	struct invocations *invocations;
	bool draining;
	unsigned slice_left; /* records */
	struct spill spill;
	struct queries queries;
	struct quota_user quota_users[QUOTAS];
	const struct heap_probes *heap_probes; /* while they are being attached */
};

uint32_t pool_used(const struct engine *engine, enum pool pool);
/* If not, as for most spans, all its threads are its lender's and no search need go further. */
bool account_had_procs(const struct engine *engine, uint32_t account);
/* Whether the thread still has its slot. */
bool thread_is_same(const struct engine *engine, const struct thread *thread);

static inline struct tally tally_of(uint64_t tally, uint64_t peak)
{
	return (struct tally){ tally_made(tally), tally_live(tally) < 0 ? 0 : tally_live(tally),
			       peak };
}

/* Chooses the programs for this host, and loads those that engine->setup needs at once. */
int hooks_load(struct engine *engine);
/* Marks a program that we run ourselves for the next programs_load(), ahead of its first use. */
void hooks_want_program(struct engine *engine, const struct bpf_program *program);
/* A set is loaded and attached for its first user, and detached after its last. */
int hooks_hold(struct engine *engine, enum hook_set set);
void hooks_drop(struct engine *engine, enum hook_set set);
void hooks_drop_all(struct engine *engine);

void heap_size_maps(struct engine *engine);
/* Adds a link for each of engine->heap_probes that is for this program. */
int heap_attach(struct engine *engine, struct bpf_program *program, struct links *links);

void syscall_tables_fill(struct load_settings *settings);

/* The ring's callback. */
int events_on_record(void *engine, void *data, size_t size);
/* Reads the ring as far as a new marker. Returns whether that came in time. */
bool queries_flush(struct engine *engine);

struct catalog *catalog_new(struct engine *engine);
void catalog_free(struct catalog *catalog);
/* Returns whether the event was one of those that give an id its meaning. */
bool catalog_learn(struct catalog *catalog, const struct event_head *event);
void catalog_trim(struct catalog *catalog);

/* Aligns now_ns() with the kernel's clock, and tells the programs about this host. */
int host_probe(struct engine *engine);

/* Its fd, or a negative errno. Loads it if this is its first use. */
int engine_program(struct engine *engine, const struct bpf_program *program);
/* Runs a raw_tp program. Returns its result, which is 0 for failure. */
uint32_t engine_run(struct engine *engine, const struct bpf_program *program,
		    const uint64_t *arguments, size_t count);
/* The same for `run_request`. */
uint32_t engine_request(struct engine *engine, enum operation operation, uint64_t first,
			uint64_t second);
/* Runs an iterator over the threads of one process, or for 0 over all. Returns request.done. */
int engine_iterate(struct engine *engine, struct bpf_program *program, pid_t pid,
		   struct request request);

/* Accounts in the kernel's books. One is known by its slot; 0 is none. */
#pragma once

#include <sys/types.h>

#include "kernel/engine.h"

/*
 * Hears of events in the account and in all below it; `event` is the head of the record of its type
 * and lasts only for the call. A listener must not open or close accounts, or ask the kernel
 * anything: it notes what happened, and acts from the event loop.
 */
typedef void account_listener_fn(void *context, const struct event_head *event);

struct account_setup {
	uint32_t parent;
	uint32_t flags;	     /* enum account_flag and enum leak_kind */
	uid_t owner;	     /* or ANY_OWNER */
	bool adopts;	     /* a process is about to be taken in from the parent */
	bool takes_evidence; /* see engine_takes_evidence() */
	account_listener_fn *listener;
	void *context;
};

/* Returns its slot, or a negative errno. */
int account_open(struct engine *engine, const struct account_setup *setup);
/* Whoever is still in it passes to its parent. Accounts below it stay open. */
void account_close(struct engine *engine, uint32_t slot);

bool account_within(const struct engine *engine, uint32_t slot, uint32_t ancestor);

/*
 * Charges what the account and those later opened below it take of the kernel's tables to that
 * user, who may take more only while holding less than is free. Call it before anything joins.
 */
int account_charge_user(struct engine *engine, uint32_t slot, uid_t user);

/* The fds that this executable opens need no stacks. */
void account_skip_stacks(struct engine *engine, uint32_t slot, uint64_t exe);

/* Processes that used less CPU than this need not be announced when they finish. */
void account_set_list_floor(struct engine *engine, uint32_t slot, uint64_t cpu_ns);

/* Whatever is in that cgroup or below it joins, now and from now on. Returns how many tasks did. */
int account_follow_cgroup(struct engine *engine, uint32_t slot, const char *path);

/* Whether its reads and writes are looked at for progress, at some cost to every syscall. */
int account_watch_transfers(struct engine *engine, uint32_t slot, bool watch);
/* Whether the hooks of bpf/disk.bpf.c gather evidence, at some cost to every disk request. */
int account_watch_disks(struct engine *engine, uint32_t slot, bool watch);
/* Loads those hooks in the background. Returns true once watching no longer waits for that. */
bool engine_prepare_disk_hooks(struct engine *engine);

struct tally {
	uint64_t made, live, peak;
};

/* What is cheap to read and often needed. */
struct account_status {
	uint32_t parent, serial, flags;
	uint64_t budgeted_cpu_ns;
	struct tally procs;
	int64_t touched_bytes, memory_peak;
	bool lost_memory_file;
	uint64_t written_bytes;	   /* what --max-write limits */
	uint32_t lost[LOSS_COUNT]; /* without those of the open accounts below it */
	uint64_t kill_at;	   /* 0 until members are to be signalled; KILL from then on */
	int first_signal;
	enum budget exceeded;
	struct breach breach; /* the kernel's: zeros until it has taken the evidence */
};

struct account_status account_status(const struct engine *engine, uint32_t slot);
/* The whole record, for what a report needs beyond the books. */
struct account account_copy(const struct engine *engine, uint32_t slot);

/* A consistent reading of an account. */
struct books {
	uint64_t now; /* when it was taken */
	uint64_t wall_ns, state_ns[STATE_COUNT];
	enum run_state state;
	uint64_t cpu_ns, wait_ns, wakeups;
	uint64_t work_ns, evident_at, transfer_at; /* see bpf/progress.h */
	struct tally levels[LEVEL_COUNT];
	uint64_t fds_closed;
	uint64_t rss_bytes, rss_peak_bytes;
	struct counters counters; /* of live members, as of members_count() */
	unsigned counted;	  /* see engine_counted() */
	uint64_t lost[LOSS_COUNT];
	struct stalls stalls;
};

struct books account_books(const struct engine *engine, uint32_t slot);

/* What counts against --cpu: see budgeted_cpu_ns(). */
static inline uint64_t books_budgeted_cpu_ns(const struct books *books)
{
	uint64_t reclaim_ns = books->stalls.ns[STALL_RECLAIM_CPU];

	return books->cpu_ns > reclaim_ns ? books->cpu_ns - reclaim_ns : 0;
}

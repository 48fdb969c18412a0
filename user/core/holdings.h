/* From the kernel's records of fds, threads, processes and mappings to a set of leaks. */
#pragma once

#include "core/core.h"
#include "judge/leaks.h"
#include "judge/mappings.h"

struct holdings {
	struct core *core;
	uid_t viewer;
	struct leaks *leaks;
	bool at_end; /* of a job: what is in `shm` has outlasted it */
};

/* With an empty set that judges by these options. */
struct holdings holdings_new(struct core *core, uid_t viewer, const struct options *options);

/* An account_listener_fn, for a held_event or EVENT_ZOMBIE. */
void holdings_add_event(void *holdings, const struct event_head *event);
void holdings_add_thread(struct holdings *holdings, const struct thread *thread);
void holdings_add_proc(struct holdings *holdings, const struct proc *proc, bool zombie);

/*
 * Finishes a set at once and returns true if that takes no time. Otherwise the user's worker does,
 * and the set cannot be read until core_after_naming().
 */
bool leaks_finish_soon(uid_t user, struct leaks *leaks);
/* Leaves it to the worker if this may free a large set. Takes nullptr. */
void leaks_put_later(uid_t user, struct leaks *leaks);

/* As /proc/PID/fd would show it, but a socket is described. The caller frees it. */
char *held_path(const struct held_event *event);
/* The connection of a span, or of any other client. */
bool held_is_link_to_us(const struct held_event *event);

/* An account_listener_fn that adds each EVENT_MAPPING to a struct mapping_baseline. */
void held_note_mapping(void *baseline, const struct event_head *event);
/* For the answers of ask_holdings(), which leaves out old fds by itself. */
bool held_is_new(const struct mapping_baseline *baseline, const struct held_event *event);

/* begin.c opens a span, leak_scan.c finds its leaks, end.c settles it and record.c reports it. */
#pragma once

#include <sys/queue.h>

#include "judge/leaks.h"
#include "judge/mappings.h"
#include "judge/gauges.h"
#include "leaks/settle.h"
#include "soak/loops.h"
#include "spans/spans.h"
#include "spans/usage.h"

#define PROTOCOL_VERSION 1
#define OVERLAP_NAME "(overlapping spans)"

/* A span that passed because the listed caller of a known origin had not leaked yet. */
struct moved_span {
	size_t index; /* among the report's spans */
	uint32_t process;
	uid_t owner;
};

struct known_state {
	VEC(struct known *) files; /* that clients have sent; an id counts from 1 */
	size_t bytes;
	json_t *tally;
	VEC(struct moved_span) moved;
	json_t *by_origin;  /* for each origin in the tally that has room, its indexes in `moved` */
	VEC(size_t) due;    /* the indexes of those whose origin has run out of room since */
	VEC(size_t) leaked; /* and of those that were then judged to leak */
};

/* The job that a client's spans are recorded in: its innermost one that is not itself a span. */
struct span_scope {
	struct spans *spans;
	struct core *core;
	struct job *job;
	TAILQ_HEAD(, span) open; /* oldest first */
	TAILQ_HEAD(, span) deferred;
	size_t deferred_count, deferred_bytes;
	uint64_t last_id;
	size_t recorded; /* entries and leaks in its report */
	bool omitted, omitted_window;
	struct loops loops;
	struct known_state known;
	size_t tolerated; /* spans that waited in vain for leaks which then failed nothing */
};

struct spans {
	struct core *core;
	VEC(struct span_scope *) scopes;
	LIST_HEAD(, upload) uploads;
	ensure_job_fn *ensure_job;
	void *ensure_job_context;
	bool retrying; /* the request in hand has waited already */
};

struct caller {
	struct span_scope *scope;
	struct proc proc;
	uid_t owner;
};

int caller_find(struct spans *spans, struct client *client, struct caller *caller);

enum reach {
	REACH_THREAD,  /* one thread, and those that it starts */
	REACH_PROCESS, /* all threads of the caller */
	REACH_CHILD,   /* a child of the caller, from before it starts its work */
};

/* A stretch in which what is made is not the span's. */
struct pause {
	uint64_t from, until;
	uint32_t from_epoch, until_epoch;
};

struct span_baseline {
	uint64_t at;
	uint32_t epoch;
	struct mapping_baseline mappings;
	VEC(uint32_t) serials; /* of the span's account and of those that have closed below it */
	VEC(struct pause) pauses;
	bool ran_beside_others; /* another thread's span was open beside it */
	uint64_t lost;
	int64_t resident_bytes; /* only with max-growth */
	struct gauges gauges;
};

/* One scan of what a span still holds. */
struct leak_scan {
	struct leaks *leaks; /* nullptr before the first scan */
	size_t ownerless;    /* new, but it is unknown which of several spans made them */
	size_t outside;	     /* new, but made by a thread that is in no span */
	uint64_t began;
	bool in_flux; /* a child is halfway through its exit */
	bool partial; /* the kernel could not tell all */
};

/* How long the most starved thread has waited for a CPU since settling began. */
struct settle_credit {
	uint64_t waited_ns, at;
	VEC(uint64_t) by_thread; /* each slot's own total, as of `at` */
};

/* Process-wide spans that overlap. The first has the account and the baseline for all. */
struct overlap {
	VEC(struct span *) members;
	size_t open;
};

/* See interrupt.c. */
struct interrupt {
	bool wanted;
	int signal;
	uint64_t grace_ns;
	struct event *timer; /* from the breach to the end of the work */
	unsigned sent;
	uint64_t clock, used_ns, due_ns;
};

/* Tells a resource from any later one that has its number. */
struct identity {
	enum resource_kind kind;
	uint64_t made_at, number, inode;
};

static inline struct identity proc_identity(const struct proc *proc)
{
	return (struct identity){ RESOURCE_PROC, proc->origin.time, .number = proc->pid };
}

/* See deferral.c. */
struct deferral {
	bool allowed, reopened;
	VEC(struct identity) left; /* as of the latest scan before it was deferred */
	size_t count;		   /* of those, how many no rule excused */
	size_t bytes;		   /* its part of the scope's deferred_bytes */
	struct span_record entry;  /* for its diagnosis, which went with its account */
};

enum phase {
	PHASE_WORKING,
	PHASE_SETTLING,
	PHASE_MEASURING, /* what it holds is settled; it remains to hear of its costly gauges */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped by meaning */
struct span {
	TAILQ_ENTRY(span) link;
	struct span_scope *scope;
	struct client *client; /* nullptr once it has had its verdict, or has gone */
	struct span *parent;   /* an open one, or nullptr */
	struct overlap *overlap;
	uint64_t id, parent_id;
	enum reach reach;
	struct options options;
	unsigned default_kinds; /* of leak, unless it or its run says otherwise */
	uint64_t growth_bytes;
	uid_t owner;

	struct proc proc; /* the caller, as it was when the span began */
	pid_t pid;
	pid_t task; /* the thread or the child, as the caller numbers it */

	struct job *job;	      /* nullptr if it began as a member of an overlap */
	struct job *operator_job;     /* see spans_wrap_command() */
	uint32_t account;	      /* that of its job, or of its overlap */
	bool job_done, command_ended; /* of a child: it has its verdict when both are true */
	struct books before, books;   /* `books` is what it used, once its work has ended */
	struct span_baseline baseline;
	struct usage_meter meter;
	struct span_usage usage;

	struct interrupt interrupt;
	struct deferral deferral;
	pid_t absent_thread; /* has left it for a pause */
	uint64_t stopped_at; /* by `stop`; or 0 */
	bool settles_at_end; /* its settle time starts with the next `end` */

	enum phase phase;
	int status;
	bool skipped, wants_report;
	bool unfinished; /* abandoned, and not because of its own budget */
	bool abandoned;	 /* nobody is there to hear its verdict */
	struct settle settle;
	bool hurried; /* it was not given its whole settle time */
	struct settle_credit credit;
	struct event *pause_over;
	struct gauges gauges; /* the latest */
	struct leak_scan scan;
	struct scan_state *scanning; /* the next scan, while it is under way */
	bool judging;		     /* a worker has the leaks of its child */
	char *note;
	bool unsure; /* the note says why it cannot pass */
};

/* begin.c */
verb_fn verb_begin, verb_validate;
int span_start_job(struct span *span, struct job *parent);
/* Puts it on the list of open spans, and gives it to the client. */
void span_attach(struct span *span, struct client *client);
/* The span whose job this is, or nullptr. */
struct span *span_of(const struct job *job);
/* Its own thread if that lives, else any of the caller's; or none. */
struct thread span_thread(const struct span *span);
/* Takes it off the list of open spans, and away from its client. */
void span_detach(struct span *span);
void span_free(struct span *span);

/* leak_scan.c */
int span_take_baseline(struct span *span);
void span_free_baseline(struct span_baseline *baseline);
verb_fn verb_pause, verb_resume;
/*
 * Replaces span->scan, and leaves the gauges to the caller. Returns false if it has to be called
 * again, after the work that is now in the owner's WORK_REPORT queue.
 */
bool span_scan_leaks(struct span *span);
void span_free_scans(struct span *span);

/* end.c */
verb_fn verb_end;
/* Teardown is no part of the work: neither its time nor its budgets run on. */
void span_stop_work(struct span *span);
/* The client's state: records a span that will not be ended, and frees it. */
release_fn span_abandon;
void span_job_done(void *span, struct job *job);
/* The span on a connection, or nullptr with failure() set. */
struct span *span_on(const struct client *client);

/* stop.c */
verb_fn verb_stop;
/* For a pause. `field` is the request's `thread`, or NULL. */
void span_thread_leaves(struct span *span, const char *field);
void span_thread_returns(struct span *span);

/* interrupt.c */
/* After the span's options have been read. */
int interrupt_read(struct span *span, const struct wire_message *request);
void interrupt_begin(void *span, struct job *job);
void interrupt_end(struct span *span);

/* deferral.c */
verb_fn verb_reopen;
/* False if the span has been reopened, and this is not one of the things that it left. */
bool deferral_covers(const struct span *span, struct identity identity);
/* The same for a scan, which keeps the identity if the span may yet be deferred. */
bool deferral_note(struct span *span, struct identity identity);
/* The account in which its threads and children now are, perhaps among others. */
uint32_t span_tasks_account(const struct span *span);
/* After a scan. `settled` says that its settle time is up. */
bool deferral_is_due(const struct span *span, bool settled);
void span_defer(struct span *span);
/* Records those that were never reopened as incomplete. */
void deferrals_abandon(struct span_scope *scope);

/* known.c */
verb_fn verb_known, verb_tally;
/* The pointer is the scope's. */
int known_by_id(const struct span_scope *scope, const char *id, struct known **known);
/* Makes new leaks of those of its scan that have moved, if its process has no room for them. */
void span_judge_moved(struct span *span);
/* Just before the entry is listed. */
void span_tally_known(const struct span *span, const struct span_record *entry);
/* The same for the spans that have passed so, in the light of those that came after them. */
void scope_judge_moved(struct span_scope *scope);
void known_state_free(struct known_state *state);

/* wait.c */
struct wait_setup {
	enum work_queue queue;
	uid_t user;
	work_fn *run; /* may be nullptr */
	/* Always called, from the loop. `client` is nullptr if it has gone. */
	void (*resume)(void *context, struct client *client);
	void *context;
};

/* For a client of `job` that is owed a reply. */
void client_wait(struct client *client, struct core *core, struct job *job,
		 struct wait_setup setup);
void span_wait(struct span *span, struct wait_setup setup);
/* Returns true if the job's scale is not known yet, and then calls `verb` again when it is. */
bool retry_when_scaled(struct spans *spans, struct client *client, struct job *job, verb_fn *verb,
		       const struct wire_message *request);

/* settle_credit.c */
uint64_t thread_wait_so_far(const struct thread *thread, uint64_t now);
uint64_t settle_credit_update(struct span *span);

/* overlap.c */
/* Makes a new span a member of an overlap, if others are open beside it. */
int overlap_join(struct span *span);
/* The span that has the account and the baseline that this one goes by. */
struct span *overlap_head(struct span *span);
/* Notes each budget that the process as a whole passed while the span was open. */
void overlap_judge_budgets(struct span *span);
/* For a member that ends before the last. It stays allocated until overlap_conclude(). */
void overlap_defer(struct span *span);
/* Records and frees all members. */
void overlap_conclude(struct span *last);

/* record.c */
void span_note(struct span *span, bool unsure, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* An entry of the report's `spans`. */
struct span_record span_entry(struct span *span);
/* For people: its verdict and its problems. The caller frees it. */
char *span_describe(const struct span_record *entry);
/* Gives the client, if there is one, the verdict of an entry. */
void span_answer(struct span *span, const struct span_record *entry);
/* Takes over the entry. */
void span_record(const struct span *span, struct span_record *entry);

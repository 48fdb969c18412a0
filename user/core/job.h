/*
 * A job is an account with its budgets, its leak check and its report: a run, an attach, a span, or
 * what a sidecar follows. It is started, given members, and is done when nothing is left to
 * enforce.
 */
#pragma once

#include "core/core.h"

enum job_kind {
	JOB_RUN,
	JOB_ATTACH,
	JOB_SPAN,
	JOB_SIDECAR,
	JOB_POLICY, /* the operator's budgets, above a job that a client of the agent asked for */
};

/* As in the report. */
const char *job_kind_name(enum job_kind kind);

enum job_style {
	JOB_WHOLE,
	/* No timeline, process rows or leaks at exit, and nothing read from /proc: for a span. */
	JOB_LIGHT,
};

struct job_setup {
	enum job_kind kind;
	const char *name;
	const struct options *options; /* must outlive the job */
	enum job_style style;
	struct job *parent; /* or nullptr. If it is freed first, its own takes its place */
	/* Budgets signal, and the report names, only this user's processes; or ANY_OWNER. */
	uid_t owner;
	bool confined;	  /* its owner is in a container, so nothing outside the job is named */
	bool signals_all; /* its budgets are the operator's, and reach other users' processes too */
	/*
	 * Called once, from the event loop, and may free the job: when its command has ended and
	 * the leftovers are dealt with; when a budget has killed all members; or, for one with no
	 * command, when it has no members. May be nullptr.
	 */
	void (*done)(void *context, struct job *job);
	/* Called once, from the event loop, when the evidence of a breach is in. May be NULL. */
	void (*breached)(void *context, struct job *job);
	/* A process has left under --release. May be nullptr. */
	void (*released)(void *context, pid_t pid);
	void *context;
};

int job_start(struct core *core, const struct job_setup *setup, struct job **job);
/* Whoever is still a member passes to the parent's account, untouched. */
void job_free(struct job *job);

/* A process that was forked to be the command, and waits to exec. */
int job_take_command(struct job *job, pid_t pid);
/* A running process with its threads and descendants. A spared root is never signalled. */
int job_take_tree(struct job *job, pid_t pid, bool spare_root);
int job_take_cgroup(struct job *job, const char *path);
/* A job below it has been given members, and it is done when they are gone. */
void job_took_members(struct job *job);
/* One member thread: its CPU time and what it creates are the job's from its next switch on. */
void job_take_thread(struct job *job, const struct thread *thread);
/* For a job that has threads of a process: its resident memory may grow by this much, scaled. */
int job_limit_growth(struct job *job, const struct proc *proc, uint64_t bytes);

/*
 * Members have been waiting for bursar since then. That sleep, and what bursar's own waits for a
 * CPU have added to it, uses up no --blocked or --stall of this job or those above.
 */
void job_discount_own_delay(struct job *job, uint64_t since);

/* The same for a wait that has only begun: call it with true, and afterwards with false. */
void job_hold_clocks(struct job *job, bool hold);
/* Likewise, but the clocks of the jobs above it run on. */
void job_hold_own_clocks(struct job *job, bool hold);

/* With its status as a shell gives it. The job then deals with the leftovers. */
void job_command_ended(struct job *job, int status);
/* For the report: bursar got this signal. A job that waits for leftovers stops waiting. */
void job_interrupted(struct job *job, int signal);
/* Kills all members as a budget would, with no breach; the job is done when they are gone. */
void job_abort(struct job *job);
/* The same, with the reason in the report, because the guardian of its command has died. */
void job_unguarded(struct job *job);
/* Closes the books, judges them a last time and lifts the budgets. No `done` follows. */
void job_stop(struct job *job);

/* Adds a sentence to the report's `unmeasured`. With `fatal` the verdict cannot be "ok". */
void job_unmeasured(struct job *job, bool fatal, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Takes over a span's record, and lists it or only counts it. */
void job_add_span(struct job *job, struct span_record *span, bool listed);
/* The records that are listed so far. A pointer lasts until the next one is added. */
size_t job_span_count(const struct job *job);
struct span_record *job_span_at(struct job *job, size_t index);
/* A file of known leaks that some of its spans go by. */
void job_add_known(struct job *job, struct known *known);
/* What a span's verdict does to the job's: see docs/spans.md. */
void job_span_leaked(struct job *job, unsigned findings);
void job_span_killed(struct job *job, enum budget budget);
void job_span_unjudged(struct job *job);
/* Moves the scenarios to the report. Their verdicts count as those of spans. */
void job_set_soak(struct job *job, struct scenarios *scenarios);

/* For judge_findings(): enum finding_kind. */
unsigned job_findings(const struct job *job);
/* Once it has stopped: whether it was short of memory, ran out of it or waited for a disk. */
bool job_had_shortage(const struct job *job);
/* The job's own report, with its diagnosis and leaks brought up to date. */
const struct report *job_report_so_far(struct job *job);
/* Hands the report over, once, after job_stop() or `done`. The caller finishes and frees it. */
struct report *job_take_report(struct job *job);

uint32_t job_account(const struct job *job);
/* By now_ns(). */
uint64_t job_started(const struct job *job);
/* Final after job_stop() or `done`. */
struct books job_books(const struct job *job);
/* On the whole machine, since the job began. */
uint64_t job_skipped_fd_events(const struct job *job);
const struct job_setup *job_setup_of(const struct job *job);
enum budget job_exceeded(const struct job *job);
/* Whether it has begun to kill its members, and is not yet done. */
bool job_is_killing(const struct job *job);
/* Its own --scale, or else the largest of its parent's and what has been detected. */
double job_scale(struct job *job);
/* Has the programs that it and the jobs above it have run inspected. The answers come later. */
void job_detect_scale(struct job *job);
/* It or a job above it whose owner's WORK_INSPECT queue may yet raise its scale; or nullptr. */
const struct job *job_awaiting_scale(const struct job *job);
/* The innermost job of an account, or nullptr. */
struct job *job_of(const struct core *core, uint32_t account);

/* What the parts of a job share. */
#pragma once

#include <sys/param.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "core/footprint.h"
#include "core/deaths.h"
#include "core/dumps.h"
#include "core/hang.h"
#include "core/held.h"
#include "core/holdings.h"
#include "core/idle.h"
#include "core/job.h"
#include "core/machine_time.h"
#include "core/rows.h"
#include "core/shortage.h"
#include "core/timeline.h"
#include "leaks/settle.h"

#define NEVER UINT64_MAX

/* budgets.c */
struct budgets {
	uint64_t limit[BUDGET_COUNT]; /* as enforced */
	bool judge_levels;	      /* act on fds, threads and processes at once */
	unsigned left_to_kernel;      /* the turns it has had to find a breach of --cpu */
	bool clocks_stopped;	      /* only the limits on CPU and on what is held still count */
	struct books lately;	      /* a little before the wall limit: tells a hang from a loop */
	uint64_t writes_due;	      /* the next look at --max-write */
	bool writes_were_over;	      /* at the last one */

	enum budget exceeded;
	bool told;	  /* job_setup.breached has been called */
	bool by_operator; /* see job_report_operator_budgets() */
	struct breach breach;
	struct stack *breach_stack;
	char breach_script[SCRIPT_SIZE];
	struct breach_file file;
	uint64_t files_bytes;
	struct hang hang;
};

/* memory.c */
struct memory {
	struct footprint footprint;
	struct memory_limit growth; /* see job_limit_growth() */
	struct proc growing;
	int64_t peak;
	int64_t alarm; /* the account's touched_bytes at which to look again */
	uint64_t fresh_after, pause_until, weighed_at;
	int64_t shared_before; /* the machine's shared memory, at the start */
	int64_t unattributed;  /* its largest growth that may have taken the job over the limit */
	bool confirming;
};

/* kill.c */
struct killing {
	uint32_t account; /* 0 until it begins */
	unsigned fewest;  /* members that any sweep has found */
	uint64_t progress_at, pause_ns;
	bool over, gave_up;
};

/* execs.c */
struct execs {
	VEC(struct proc) candidates; /* for --release */
	bool *matched;		     /* for each --leaks-in */
};

/* scale.c */
struct scale {
	double factor;
	char *reason;
	VEC(uint64_t) seen;   /* the files that members have run */
	size_t asked, wanted; /* how many of those have gone to the worker, and how many are to */
	struct inspection *inspection;
	bool by_others; /* some were run by another user than the job's owner */
};

/* leftovers.c */
struct leftover {
	struct proc seen;
	bool listed;
};

struct leftovers_state {
	VEC(struct leftover) list; /* as of the command's end */
	struct settle settle;
	enum {
		LEFTOVERS_UNSEEN,
		LEFTOVERS_SETTLING,
		LEFTOVERS_DEALT_WITH
	} stage;
};

struct job {
	struct core *core;
	struct job_setup setup;
	LIST_HEAD(, job) children;
	LIST_ENTRY(job) sibling;
	uint32_t account;
	uint32_t tree; /* of the command's descendants: below `account` under --also-cgroup */
	struct event *step;
	uint64_t started;
	struct machine_time machine; /* at the start */
	int64_t steal_ns;	     /* the machine's, at the start; -1 if unknown */
	uint64_t skipped_fd_events;  /* likewise */

	pid_t command, root;
	uint32_t root_serial;
	int command_exit; /* -1 until it has ended */
	int interrupted;
	bool has_members, entered, stopped;
	uint64_t quiet_since; /* when it was first found to have nothing left to do */
	struct books at_command_end, books;

	struct budgets budgets;
	struct idle idle;
	struct memory memory;
	struct job_output output;
	struct dumping dumping;
	struct killing killing;
	struct execs execs;
	struct scale scale;
	struct leftovers_state leftovers;
	struct rows rows;
	struct deaths deaths;
	struct shortage_watch shortage;
	struct timeline timeline;
	struct holdings holdings; /* has no set unless leaks are being collected */

	struct report *report; /* being filled */
	bool incomplete, span_unjudged;
	unsigned span_leaks; /* FOUND_LEAK and FOUND_WARNING */
	enum budget span_killed;
};

static inline struct account_status job_status(const struct job *job)
{
	return account_status(job->core->engine, job->account);
}

static inline bool is_light(const struct job *job)
{
	return job->setup.style == JOB_LIGHT;
}

/* Has the loop look at the job again soon. */
static inline void job_nudge(struct job *job)
{
	if (!job->stopped)
		event_active(job->step, EV_TIMEOUT, 0);
}

/* Each _step() does what is due, and returns when it next wants to be called, or NEVER. */

void budgets_arm(struct job *job);
void budgets_rescale(struct job *job);
uint64_t budgets_step(struct job *job, const struct books *books);
/* Records a breach that user space has found, and carries it out. */
void budgets_exceed(struct job *job, enum budget budget, uint64_t used);
void budgets_stop_clocks(struct job *job);
void budgets_lift(struct job *job);

void memory_arm(struct job *job);
uint64_t memory_step(struct job *job, uint64_t now);
/* Puts the processes that hold most in the report. Called at a breach. */
void memory_name_holders(struct job *job);
/* Files can outlast the members. Also says so if what could not be attributed may pass the limit.
 */
void memory_judge_last(struct job *job);
/* Makes `job` incomplete if the limit of `limited`, itself or one above it, has missed a file. */
void memory_note_lost_files(struct job *job, const struct job *limited);
/* The most that has been seen of what --max-rss or max-growth limits. Exact only above the limit.
 */
uint64_t memory_peak(const struct job *job);

uint64_t writes_step(struct job *job, uint64_t now);
/* At once, without leaving it to the kernel. */
void writes_judge(struct job *job);
void writes_note_file(struct job *job, const struct file_event *event);
struct breach_file breach_file_new(const struct names *names, uint64_t bytes);

/* Kills the members of the job's account, or of its tree, with the job's grace. */
void kill_begin(struct job *job, uint32_t account);
uint64_t kill_step(struct job *job);

void scale_note_exec(struct job *job, const struct proc *proc);
/* As job_detect_scale(), for this job alone and the execs that it has heard of. */
void scale_detect(struct job *job);
/* The largest there is while an answer is awaited, so that no slow program is killed before it. */
double scale_enforced(struct job *job);
/* For a job that has stopped. */
void scale_end(struct job *job);

void execs_note(struct job *job, const struct proc *proc);
void execs_step(struct job *job);
/* Whether --release names the process, which has then left. */
bool execs_release(struct job *job, const struct proc *proc);
/* Reports each --leaks-in that has matched nothing. */
void execs_judge_patterns(struct job *job);
void execs_free(struct execs *execs);

enum leftovers leftovers_policy(const struct job *job);
uint64_t leftovers_step(struct job *job, const struct books *books);
/* Lists the live members of the tree as leaks, and the zombies that they have. */
void leftovers_blame(struct job *job);
/* Adds the System V objects and the files in /dev/shm that members have made and left. */
void leftovers_add_shm(struct job *job, struct holdings *holdings);

/* Refuse a budget whose kill would take the host, or whoever started bursar, with it. */
int target_check_pid(const struct job *job, pid_t pid, bool spare_root);
int target_check_cgroup(const struct job *job, const char *path);

/* The viewer, for may_see(), of the processes that are not members. */
uid_t outside_viewer(const struct job *job);

/* Fills in the parts of the report that need the live account. */
void report_gather(struct job *job);

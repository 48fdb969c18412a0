/*
 * A report, as fields.txt describes it. It points into no job and no BPF map, so any thread that
 * owns it can finish, print and free it. Every `const char *` is from text_copy() unless it says
 * otherwise.
 */
#pragma once

#include "base/text.h"
#include "bpf/event_types.h"
#include "judge/leaks.h"
#include "judge/verdict.h"
#include "kernel/accounts.h"
#include "symbols/runtime_dump.h"
#include "report/scenario.h"

struct sentences {
	VEC(const char *) list;
};

#define SCRIPT_SIZE 128
#define HOLDERS_MAX 5

/* One with no pid may not be named. */
struct task_name {
	uint32_t pid, tid;
	char comm[COMM_SIZE];
	char script[SCRIPT_SIZE]; /* of a member, see script_of(); else empty */
};

struct memory_holder {
	struct task_name name;
	uint64_t rss_bytes;
};

/* The file that was being written at a breach, or the largest of those in memory. */
struct breach_file {
	const char *path; /* nullptr for none */
	uint64_t bytes;
	struct task_name filled_by; /* of one in memory */
};

struct budget_report {
	enum budget exceeded;
	bool by_operator, report_only, interrupted;
	double scale;
	const char *scale_reason;
	uint64_t limit[BUDGET_COUNT], growth; /* 0 for none */
	bool has_breach;		      /* the rest is known */
	uint64_t at_ns, used;
	uint64_t total[BUDGET_COUNT]; /* in the end, of each limit that was passed; else 0 */
	struct task_name by;
	VEC(struct memory_holder) holders; /* at a breach of BUDGET_RSS, largest first */
	uint64_t files_bytes;		   /* the same, in memfds and tmpfs */
	struct breach_file file;
	struct stack *stack;
};

#define RETRIED_MAX 8

/* What a job has done since its last progress. */
struct polling {
	uint64_t wakeups;
	struct retried { /* the programs that it has started */
		char comm[COMM_SIZE];
		uint64_t count;
	} items[RETRIED_MAX];
	size_t count;
};

struct hung_thread {
	struct evidence_event seen;
	char script[SCRIPT_SIZE];
	struct stack *stack;
	char *waits_on;
	uint64_t since; /* when its state last changed */
	bool polls, has_peer;
	struct task_name peer;
};

enum wait_kind {
	WAIT_NOBODY,
	WAIT_STOPPED,
	WAIT_CHILD,
	WAIT_PIPE_DATA,
	WAIT_PIPE_ROOM,
	WAIT_SOCKET,
	WAIT_LOCK,
};

/* One step of a hang's chain. */
struct wait_link {
	struct task_name waiter;
	enum wait_kind kind;
	char *what;	  /* the file, or nullptr */
	pid_t holder_pid; /* 0 for none; never shown */
	struct task_name holder;
	bool outside;
};

struct wait_links {
	struct wait_link *items;
	size_t count, room;
};

void wait_links_free(struct wait_links *links);

/* What each thread was doing when a limit on time fired. */
struct hang {
	const char *kind; /* static; nullptr if there was none */
	VEC(struct hung_thread) threads;
	size_t omitted;
	VEC(struct runtime_dump) runtimes;
	struct wait_links chain;
	struct polling polling; /* zeros unless it polls */
};

struct neighbour {
	struct task_name name;
	const char *cgroup;
	uint64_t ns;
};

struct wait_bucket {
	uint64_t below_ns, count;
};

struct starvation {
	VEC(struct neighbour) culprits;
	uint64_t self_ns, throttled_ns, idle_ns, other_ns, worst_ns;
	int64_t steal_ns; /* -1 if unknown */
	const char *throttled_by;
	VEC(struct wait_bucket) histogram;
};

/* The parts that a span's record has in common with a job's report. Only read once shared. */
struct diagnosis {
	_Atomic unsigned references;
	struct budget_report budget;
	struct hang hang;
	struct starvation *starvation; /* or nullptr */
	struct shortages *shortages;   /* likewise */
	struct sentences unmeasured;
};

/* All that is left of a check that found nothing. */
struct leak_check {
	bool done, gauges;
	unsigned kinds;
	size_t excused;
};

struct span_count {
	uint32_t made, peak;
};

/* Peaks are above what its process held as it began. */
struct span_usage {
	int64_t peak_bytes, retained_bytes;
	uint64_t children_bytes;
	struct span_count counts[LEVEL_COUNT];
	bool known[LEVEL_COUNT];
	bool has_memory, has_retained, has_children;
	bool overlapped;
};

/* A report may have 100,000 of these, so what is rare is behind a pointer. */
struct span_record {
	const char *name, *note;
	uint64_t id, parent, start_ns, wall_ns, state_ns[STATE_COUNT], cpu_ns, wait_ns, window_ns;
	uint64_t reclaim_cpu_ns;
	uint64_t rss_bytes; /* 0 if it is not known */
	struct span_usage usage;
	struct counters counters;
	unsigned counted; /* as in struct books */
	pid_t pid;
	int command_exit; /* -1 for none */
	enum verdict verdict;
	bool retries, skipped, unfinished;
	bool deferred; /* only in a reply: it has no verdict yet */
	struct leak_check check;
	struct leaks *leaks;	     /* nullptr unless the check found some, new or known */
	struct diagnosis *diagnosis; /* or nullptr */
};

struct process_row {
	struct task_name name;
	const char *args; /* only under --args full */
	uint32_t ppid, fds, threads;
	int exit; /* -1 while it runs */
	uint64_t cpu_ns, wait_ns, rss_bytes, start_ns, end_ns;
	struct counters counters;
	uint64_t count; /* not 0 in a last row, which sums that many processes */
};

struct command_total {
	char comm[COMM_SIZE];
	bool is_rest; /* it sums those of all other names */
	uint64_t count, cpu_ns, wait_ns, rss_bytes;
	struct counters counters;
};

/* Who sent the signal. */
enum death_cause {
	CAUSE_UNKNOWN,
	CAUSE_KERNEL,
	CAUSE_OOM,
	CAUSE_ITSELF,
	CAUSE_MEMBER,
	CAUSE_OUTSIDER,
	CAUSE_BURSAR,
	CAUSE_COUNT,
};

struct death {
	struct task_name name, sender;
	int signal;
	enum death_cause cause;
	bool explains; /* it can explain a failure */
	uint64_t at_ns;
	struct stack *stack;
};

/* A leftover and what was done about it (static), or a released process and its rule. */
struct process_note {
	struct task_name name;
	const char *text;
	struct sentences holds; /* of a leftover */
};

struct sample {
	uint64_t t_ns, cpu_ns, wait_ns, fds, threads, rss_bytes;
};

/* One --resident: the mappings whose path contains `text`. */
struct resident_gate {
	const char *text;
	uint64_t baseline, tolerance;
	uint64_t bytes,
		mappings; /* as last measured; `bytes` is unknown if there are no mappings */
};

enum report_parts {
	PARTS_CHECK,
	PARTS_SOAK,
	PARTS_LOST,  /* a job whose agent went away */
	PARTS_LIGHT, /* a job without `processes` and `timeline` */
	PARTS_WHOLE,
};

struct report {
	const char *kind; /* static */
	const char *name;
	enum report_parts parts;
	uint64_t started_unix_ns;
	unsigned findings; /* enum finding_kind, apart from those in `leaks` */
	int command_exit;  /* -1 for none */
	int interrupted;
	struct judgement judgement; /* set by report_finish() */

	struct diagnosis *diagnosis;
	struct books books;
	int cpus;
	struct cpu_includes cpu_includes;
	const char *fd_source; /* static; nullptr if fds were not followed */
	uint64_t lost_events;
	int64_t longest_stall_ns; /* -1 if it was not measured */
	VEC(struct process_row) processes;
	VEC(struct command_total) commands;
	VEC(struct death) deaths;
	uint64_t omitted_deaths[2]; /* by `explains` */
	VEC(struct process_note) leftovers, released;
	VEC(struct sample) timeline;
	struct leaks *leaks;	   /* nullptr if there was no check */
	VEC(struct known *) known; /* the files that it and its spans went by */
	VEC(struct resident_gate) resident;
	VEC(struct span_record) spans;
	size_t omitted_spans[2]; /* that had no room: those that are ok, and the others */
	struct scenarios soak;
	json_t *stacks; /* a cache for report_json() */
};

struct report *report_new(const char *kind, const char *name, enum report_parts parts);
/* Takes nullptr, for no file. */
void report_add_known(struct report *report, struct known *known);
/* Judges the leaks that waited for their stacks, and then the whole. */
void report_finish(struct report *report);
/* Both take nullptr too. */
void report_free(struct report *report);
void diagnosis_put(struct diagnosis *diagnosis);

/* Adds a sentence unless it is there already, or there are very many. */
void sentences_add(struct sentences *sentences, const char *text);
void sentences_free(struct sentences *sentences);
void hang_free(struct hang *hang);
void starvation_free(struct starvation *starvation);
void span_record_free(struct span_record *record);

static inline void cleanup_report(struct report **report)
{
	report_free(*report);
}

#define auto_report __attribute__((cleanup(cleanup_report)))

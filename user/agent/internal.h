/* What the parts of the agent share. */
#pragma once

#include "core/job.h"
#include "kernel/counters.h"
#include "agent/growth_log.h"
#include "agent/agent.h"
#include "agent/policy.h"
#include "agent/http.h"
#include "agent/journal.h"
#include "socket/server.h"

#define AGENT_ACCOUNTS 1024 /* a job takes one or two, a span or a watched cgroup one */
#define AGENT_JOBS_PER_USER 128
#define AGENT_TARGETS_MAX 256
#define AGENT_SERIES_MAX 256

/* Of the clients' jobs that have ended. */
struct job_totals {
	uint64_t verdicts[VERDICT_COUNT], breaches[BUDGET_COUNT];
	uint64_t cpu_ns, wait_ns, refused;
	struct counters counters;
};

/* The accounts of one watch that began with one command. It outlives them, to keep its totals. */
struct series {
	char *watch, *command;
	uint64_t starts, breaches, cpu_ns, wait_ns;
	struct counters counters;
	uint64_t accounts, levels[LEVEL_COUNT], rss_bytes, growth[GROWTH_KINDS];
	bool tallied; /* `growth` has the tallies too */
};

struct agent {
	struct agent_setup setup;
	struct core *core;
	uint32_t accounts; /* how many it has room for */
	unsigned pid_depth;
	struct agent_policy policy;
	struct journal *journal;
	struct http *http;
	struct server *server;
	struct spans *spans;
	struct client_jobs *client_jobs;
	struct watches *watches;
	struct event *signals[3];
	bool draining, stopping, policy_stale;

	struct job_totals totals;
	uint64_t lost[LOSS_COUNT]; /* by accounts that have closed */
	uint64_t unwatched;	   /* times that a process matched, and could not be adopted */
};

/* Ends a job's spans and closes its books. Returns its final report. */
struct report *agent_close_job(struct agent *agent, struct job *job);
/* Frees a job that agent_close_job() has closed, and keeps count of what it lost. */
void agent_retire_job(struct agent *agent, struct job *job);
/* As job_start(), within that user's share of the accounts and of the kernel's tables. */
int agent_start_job(struct agent *agent, const struct job_setup *setup, uid_t user,
		    struct job **job);
/* Ends the loop if the agent is draining and no client is left to wait for. */
void agent_check_drained(struct agent *agent);

/* client_jobs.c: adds the verbs by which clients have their jobs accounted for. */
struct client_jobs *client_jobs_new(struct agent *agent);
/* After server_free(). Detaches from what is left. */
void client_jobs_free(struct client_jobs *client_jobs);
size_t client_jobs_count(const struct client_jobs *client_jobs);
/* How many connections a drain has to wait for. */
size_t client_jobs_connections(const struct client_jobs *client_jobs);

/* watches.c */
struct watches *watches_new(struct agent *agent);
void watches_free(struct watches *watches);
/* Moves the watches out of `policy`. One that has not changed keeps its accounts and baselines. */
int watches_set(struct watches *watches, struct agent_policy *policy);
/* Has the first watch that matches a process adopt it, unless one has it. `watches` may be nullptr.
 */
void watches_offer(struct watches *watches, const struct facts *facts, int pidfd);
/* Calls `visit` for each series as it stands, and for an empty one where a watch has none. */
void watches_each_series(const struct watches *watches,
			 void (*visit)(void *context, const struct series *series), void *context);

/* metrics.c */
void metrics_write(void *agent, struct evbuffer *out, bool open_metrics);

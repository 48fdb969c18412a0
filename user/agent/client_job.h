/*
 * One job of a client. The client's own budgets reach only its user's processes, so the operator's
 * are those of a second job, around the first: the policy job. That one lasts until the last member
 * has gone, whatever the client does.
 */
#pragma once

#include "agent/verified_peer.h"
#include "agent/internal.h"

/* While `report` is set, the rest belongs to the user's worker. */
struct rendering {
	struct report *report;
	enum verdict verdict;
	struct wire_line reply; /* empty if there is no client to send it to */
};

struct client_job {
	struct agent *agent;
	uid_t uid;
	json_t *name;
	struct options options;
	struct terms terms;
	struct job *job, *policy_job;
	bool job_done, policy_job_done;
	bool by_operator;	    /* the report's breach is the policy job's */
	struct rendering rendering; /* once `job` is gone */
	VEC(pid_t) released;
	pid_t first_pid;	/* the client for whose spans the job was made, or 0 */
	bool wrapper_connected; /* see client_job_release_wrapper() */

	/* Called from the loop when there is a report, a release, or nothing left of it. */
	void (*changed)(struct client_job *client_job);
	struct client *client;
	bool awaited, told_end;
};

/* These need `agent`, `uid`, `name`, `options` and `changed`. */
int client_job_take_command(struct client_job *client_job, const struct verified_peer *command);
int client_job_take_process(struct client_job *client_job, const struct verified_peer *process);

/* The one whose own job this is, or has this span; or nullptr. */
struct client_job *client_job_of(struct job *job);
bool client_job_is_budgeted(const struct client_job *client_job);

/*
 * `bursar span` outside a run has to outlive its command in order to report. So, like the client of
 * a `run`, it leaves the job before the command starts, and so do its other children. The job then
 * lasts until it disconnects.
 */
void client_job_release_wrapper(struct client_job *client_job, struct client *client);
/* Its client has gone without the report. Under a budget of its own the tree is killed. */
void client_job_abandon(struct client_job *client_job);
/* Detaches from whatever is left. */
void client_job_free(struct client_job *client_job);

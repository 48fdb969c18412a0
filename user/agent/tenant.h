/*
 * One job of a client. The client's own budgets reach only its user's processes, so the operator's
 * are those of a second job, around the first: the ceiling. That one lasts until the last member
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

struct tenant {
	struct agent *agent;
	uid_t uid;
	json_t *name;
	struct options options;
	struct terms terms;
	struct job *job, *ceiling;
	bool job_done, ceiling_done;
	bool by_operator;	    /* the report's breach is the ceiling's */
	struct rendering rendering; /* once `job` is gone */
	VEC(pid_t) released;
	pid_t first_pid;	/* the client for whose spans the job was made, or 0 */
	bool wrapper_connected; /* see tenant_release_wrapper() */

	/* Called from the loop when there is a report, a release, or nothing left of it. */
	void (*changed)(struct tenant *tenant);
	struct client *client;
	bool awaited, told_end;
};

/* These need `agent`, `uid`, `name`, `options` and `changed`. */
int tenant_take_command(struct tenant *tenant, const struct verified_peer *command);
int tenant_take_process(struct tenant *tenant, const struct verified_peer *process);

/* The one whose own job this is, or has this span; or NULL. */
struct tenant *tenant_of(struct job *job);
bool tenant_is_budgeted(const struct tenant *tenant);

/*
 * `bursar span` outside a run has to outlive its command in order to report. So, like the client of
 * a `run`, it leaves the job before the command starts, and so do its other children. The job then
 * lasts until it disconnects.
 */
void tenant_release_wrapper(struct tenant *tenant, struct client *client);
/* Its client has gone without the report. Under a budget of its own the tree is killed. */
void tenant_abandon(struct tenant *tenant);
/* Detaches from whatever is left. */
void tenant_free(struct tenant *tenant);

/*
 * The verbs by which a workload begins and ends spans, asks about itself and soaks a loop. One of
 * these serves all jobs of a core: a client's job is that of the process that connected.
 */
#pragma once

#include "core/job.h"
#include "socket/server.h"

struct spans;

/* Adds the verbs to the server. Each turns away a client that is no member of a job. */
struct spans *spans_new(struct core *core, struct server *server);
/* A gate for a server that has no other verbs, so that outsiders take up none of its places. */
admit_fn spans_admit;

/* Called before a client's job is looked for, and may give it one. An error turns it away. */
typedef int ensure_job_fn(void *context, struct client *client);
void spans_set_ensure_job(struct spans *spans, ensure_job_fn *ensure_job, void *context);

static inline bool job_is_watch(const struct job *job)
{
	return job_setup_of(job)->kind == JOB_SIDECAR;
}

/* The job that records the spans of a member of this one: the innermost that is no span or watch.
 */
struct job *spans_job_above(struct job *job);

/*
 * If the client's span is of a child, and is the first of its job: has the span's report show the
 * operator's budgets, which are those of `above`, and returns true.
 */
bool spans_wrap_command(struct client *client, struct job *above);
/* Makes options->known, if they name a file, from the text that this client has sent. */
int spans_take_known(struct client *client, struct options *options);
/* Takes the threads of a process out of its own open spans, which can then no longer pass. */
void spans_give_up_threads(struct spans *spans, pid_t pid);

/*
 * Records what is still open in a job, or in the spans below it, as incomplete. Call it before the
 * job's final report, and in any case before job_free().
 */
void spans_close(struct spans *spans, struct job *job);

/* After server_free(), and before core_close(). */
void spans_free(struct spans *spans);

/* A client waits for a worker while the loop goes on. That uses up no --blocked or --stall. */
#include "spans/internal.h"

struct wait {
	struct client *client; /* NULL once it has gone */
	struct core *core;
	struct wait_setup setup;
	/* The job whose clocks are held, then those above it. Any of them may end meanwhile. */
	VEC(struct held_job {
		uint32_t account;
		uint64_t started;
	})
	jobs;
};

static void release_clocks(void *state)
{
	struct wait *wait = state;

	wait->client = NULL;
	vec_foreach(held, &wait->jobs) {
		struct job *job = wait->core->jobs[held->account];

		if (job && job_started(job) == held->started) {
			job_hold_clocks(job, false);
			break;
		}
	}
	vec_free(&wait->jobs);
}

static void run(void *context)
{
	const struct wait_setup *setup = &((struct wait *)context)->setup;

	if (setup->run)
		setup->run(setup->context);
}

static void on_done(void *context)
{
	auto_free struct wait *wait = context;
	struct client *client = wait->client;

	if (client)
		client_keep(client, release_clocks, NULL);
	release_clocks(wait);
	wait->setup.resume(wait->setup.context, client);
}

void client_wait(struct client *client, struct core *core, struct job *job, struct wait_setup setup)
{
	struct wait *wait = must(malloc(sizeof(*wait)));

	*wait = (struct wait){ .client = client, .core = core, .setup = setup };
	job_hold_clocks(job, true);
	for (; job; job = job_setup_of(job)->parent)
		*vec_push(&wait->jobs) = (struct held_job){ job_account(job), job_started(job) };
	client_keep(client, release_clocks, wait);
	work_start(setup.queue, setup.user, run, on_done, wait);
}

void span_wait(struct span *span, struct wait_setup setup)
{
	setup.user = span->owner;
	client_wait(span->client, span->host->core, job_setup_of(overlap_head(span)->job)->parent,
		    setup);
}

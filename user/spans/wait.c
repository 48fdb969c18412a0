/* A client waits for a worker while the loop goes on. That uses up no --blocked or --stall. */
#include "base/error.h"
#include "spans/internal.h"

struct wait {
	struct client *client; /* nullptr once it has gone */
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

	wait->client = nullptr;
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
		client_keep(client, release_clocks, nullptr);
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
	client_wait(span->client, span->scope->core, job_setup_of(overlap_head(span)->job)->parent,
		    setup);
}

struct retry {
	struct spans *spans;
	verb_fn *verb;
	struct wire_line request;
};

static void retry_request(void *context, struct client *client)
{
	auto_free struct retry *retry = context;
	auto_wire struct wire_line line = retry->request;
	struct wire_message request;

	if (!client)
		return;
	wire_parse(line.text, line.length - 1, &request);
	retry->spans->retrying = true;
	if (retry->verb(retry->spans, client, &request) < 0)
		client_fail(client, failure());
	retry->spans->retrying = false;
}

bool retry_when_scaled(struct spans *spans, struct client *client, struct job *job, verb_fn *verb,
		       const struct wire_message *request)
{
	/* Only once, or a job that keeps running new programs would never get its answer. */
	if (!spans->retrying)
		job_detect_scale(job);

	const struct job *busy = job_awaiting_scale(job);

	if (!busy)
		return false;

	struct retry *retry = must(malloc(sizeof(*retry)));

	*retry = (struct retry){ spans, verb, wire_start(request->verb) };
	wire_foreach(field, request)
		wire_add(&retry->request, field->key, field->value);
	if (retry->request.failed)
		out_of_memory();
	client_wait(client, spans->core, job,
		    (struct wait_setup){ WORK_INSPECT, job_setup_of(busy)->owner, nullptr,
					 retry_request, retry });
	return true;
}

/*
 * The verbs of an unprivileged `run`. A job is known only by the connection that began
 * it: no request names one, so none can reach another's.
 */
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "agent/client_job.h"
#include "spans/spans.h"

#define NAME_MOST 4096
/* Attaching the fd hooks just after detaching them waits for RCU, for tens of milliseconds. */
#define HOOKS_IDLE_TIME (60 * SECOND)

struct client_jobs {
	struct agent *agent;
	VEC(struct client_job *) list;
	size_t connections;
	int hooks_account; /* an empty account, which keeps the hooks attached; or 0 */
	struct event *hooks_idle;
};

static void on_hooks_idle(evutil_socket_t fd, short what, void *argument)
{
	struct client_jobs *client_jobs = argument;

	(void)fd, (void)what;
	if (client_jobs->hooks_account > 0)
		account_close(client_jobs->agent->core->engine, client_jobs->hooks_account);
	client_jobs->hooks_account = 0;
}

static void keep_hooks_attached(struct client_jobs *client_jobs)
{
	if (client_jobs->hooks_account <= 0)
		client_jobs->hooks_account =
			account_open(client_jobs->agent->core->engine,
				     &(struct account_setup){ .flags = ACCOUNT_FDS });
	timer_set_at(client_jobs->hooks_idle, now_ns() + HOOKS_IDLE_TIME);
}

static void remove_client_job(struct client_job *client_job)
{
	struct client_jobs *client_jobs = client_job->agent->client_jobs;

	vec_foreach(at, &client_jobs->list)
		if (*at == client_job)
			*at = client_jobs->list.items[--client_jobs->list.count];
	client_job_free(client_job);
}

static void on_connection_closed(void *argument)
{
	struct client_jobs *client_jobs = argument;

	client_jobs->connections--;
	agent_check_drained(client_jobs->agent);
}

/* If it is the agent that goes, the client decides what becomes of the tree. */
static void on_client_gone(void *argument)
{
	struct client_job *client_job = argument;
	struct client_jobs *client_jobs = client_job->agent->client_jobs;

	client_job->client = nullptr;
	on_connection_closed(client_jobs);
	if (!client_job->agent->stopping)
		client_job_abandon(client_job);
	else if (client_job->job)
		job_unmeasured(client_job->job, true, "the agent stopped before the job did");
}

static void answer(struct client_job *client_job)
{
	auto_wire struct wire_line reply = wire_start("ok");

	if (client_job->released.count) {
		pid_t pid = client_job->released.items[--client_job->released.count];

		wire_add_integer(&reply, "released", pid_for_client(client_job->client, pid));
	} else if (!client_job->rendering.report && client_job->rendering.reply.length) {
		wire_free(&reply);
		reply = client_job->rendering.reply;
		client_job->rendering.reply = (struct wire_line){};
	} else {
		return;
	}
	client_job->awaited = false;
	client_reply_and_free(client_job->client, &reply);
}

static void on_changed(struct client_job *client_job)
{
	if (client_job->client && client_job->awaited)
		answer(client_job);
	if (!client_job->client && !client_job->job && !client_job->policy_job &&
	    !client_job->rendering.report)
		remove_client_job(client_job);
}

static int check_room(const struct client_jobs *client_jobs, const struct verified_peer *verified)
{
	uint32_t account = proc_by_pid(client_jobs->agent->core->engine, verified->pid).account;
	size_t own = 0;

	if (client_jobs->agent->draining && !account)
		return fail(ESHUTDOWN, "the agent is stopping, and takes no new job");
	vec_foreach(client_job, &client_jobs->list)
		own += (*client_job)->uid == verified->facts.uid;
	if (own >= AGENT_JOBS_PER_USER)
		return fail(EUSERS, "the agent keeps at most %d jobs of one user",
			    AGENT_JOBS_PER_USER);
	return 0;
}

static struct client_job *client_job_add(struct client_jobs *client_jobs,
					 const struct verified_peer *verified)
{
	struct client_job *client_job = must(calloc(1, sizeof(*client_job)));

	client_job->agent = client_jobs->agent;
	client_job->uid = verified->facts.uid;
	client_job->name = json_text_sized(verified->facts.line, NAME_MOST);
	client_job->changed = on_changed;
	options_init(&client_job->options, FOR_RUN);
	return *vec_push(&client_jobs->list) = client_job;
}

static int refuse(struct client_jobs *client_jobs, struct client_job *client_job, int error)
{
	client_jobs->agent->totals.refused++;
	if (client_job)
		remove_client_job(client_job);
	return error;
}

static void replace(char **text, const char *with)
{
	free(*text);
	*text = must(strdup(with ?: ""));
}

/* The process is still a copy of the client: only the request says what it will run. */
static void name_command(struct facts *facts, const struct wire_message *request)
{
	replace(&facts->line, wire_get(request, "line"));
	replace(&facts->program, wire_get(request, "program"));
	replace(&facts->comm, "");
	free(take(facts->exe));
}

static int read_options(struct options *options, const struct wire_message *request)
{
	int error = 0;

	wire_foreach(field, request)
		if (!error && strcmp(field->key, "line") != 0 && strcmp(field->key, "program") != 0)
			error = options_set_untrusted(options, FOR_RUN, field->key, field->value);
	return error ?: options_finish(options, FOR_RUN);
}

static void accept_run(struct client_job *client_job, struct client *client)
{
	auto_wire struct wire_line reply = wire_start("ok");
	const struct terms *terms = &client_job->terms;

	wire_add(&reply, "socket", basename(server_address(client_job->agent->server)));
	if (client_job_is_budgeted(client_job) && !terms->continue_on_loss)
		wire_add(&reply, "stop-on-loss", nullptr);
	for (int budget = 0; budget < BUDGET_COUNT; budget++)
		if (terms->lowered & 1U << budget && !terms->options.report_only)
			wire_add(&reply, "lowered", budget_name(budget));
	client_job->client = client;
	client_job->agent->client_jobs->connections++;
	client_keep(client, on_client_gone, client_job);
	client_reply(client, &reply);
}

static int verb_run(void *context, struct client *client, const struct wire_message *request)
{
	struct client_jobs *client_jobs = context;
	auto_peer struct verified_peer command = NO_PEER;

	if (client_state(client, on_client_gone))
		return fail(EALREADY, "a connection carries one job");

	int error = verify_child(&command, client) ?: check_room(client_jobs, &command);

	if (error)
		return refuse(client_jobs, nullptr, error);
	watches_offer(client_jobs->agent->watches, &command.facts, command.pidfd);
	name_command(&command.facts, request);

	struct client_job *client_job = client_job_add(client_jobs, &command);

	error = read_options(&client_job->options, request) ?: spans_take_known(client, &client_job->options)
			?: client_job_take_command(client_job, &command);
	if (error)
		return refuse(client_jobs, client_job, error);
	if (!client_job->options.cpu_only)
		keep_hooks_attached(client_jobs);
	accept_run(client_job, client);
	return 0;
}

static int start_job_for_spans(struct client_jobs *client_jobs, const struct verified_peer *peer)
{
	int error = check_room(client_jobs, peer);

	if (error)
		return refuse(client_jobs, nullptr, error);
	watches_offer(client_jobs->agent->watches, &peer->facts, peer->pidfd);

	struct client_job *client_job = client_job_add(client_jobs, peer);

	/* Its spans look for the leaks; this has the kernel keep their stacks. */
	client_job->options.leaks = LEAK_HELD;
	error = client_job_take_process(client_job, peer);
	if (error)
		return refuse(client_jobs, client_job, error);
	keep_hooks_attached(client_jobs);
	return 0;
}

/* A process that is in no job gets one for its spans, until it and its children have ended. */
static int ensure_job(void *context, struct client *client)
{
	struct client_jobs *client_jobs = context;
	struct core *core = client_jobs->agent->core;
	struct proc proc = proc_by_pid(core->engine, client_peer(client)->pid);
	auto_peer struct verified_peer peer = NO_PEER;
	bool in_job = client_job_of(job_of(core, proc.account));

	if (!in_job || proc.origin.time > client_since_ns(client)) {
		int error = verify_peer(&peer, client)
				    ?: in_job ? 0
					      : start_job_for_spans(client_jobs, &peer);

		if (error)
			return error;
		client_mark_verified(client);
	}
	client_jobs->connections += !client_state(client, on_connection_closed);
	client_keep(client, on_connection_closed, client_jobs);
	return 0;
}

/* For `bursar span`, which has to stop its own command if the agent goes. */
static int verb_terms(void *context, struct client *client, const struct wire_message *request)
{
	struct core *core = ((struct client_jobs *)context)->agent->core;
	int error = ensure_job(context, client);
	uint32_t account = proc_by_pid(core->engine, client_peer(client)->pid).account;
	struct client_job *client_job = client_job_of(job_of(core, account));
	auto_wire struct wire_line reply = wire_start("ok");

	(void)request;
	if (error)
		return error;
	if (client_job)
		client_job_release_wrapper(client_job, client);
	if (client_job && client_job->terms.continue_on_loss)
		wire_add(&reply, "continue-on-loss", nullptr);
	else if (client_job && options_kill(&client_job->terms.options))
		wire_add(&reply, "stop-on-loss", nullptr);
	client_reply(client, &reply);
	return 0;
}

/* The verbs below hold up no other, so that a signal can be told while the report is awaited. */
static struct client_job *job_on_connection(struct client *client)
{
	struct client_job *client_job = client_state(client, on_client_gone);

	if (client_job)
		client_carry_on(client);
	else
		set_failure("this connection has no job");
	return client_job;
}

static int verb_await(void *context, struct client *client, const struct wire_message *request)
{
	struct client_job *client_job = job_on_connection(client);

	(void)context, (void)request;
	if (!client_job)
		return -ENOENT;
	if (!client_job->job && !client_job->rendering.report &&
	    !client_job->rendering.reply.length)
		return fail(EALREADY, "this job's report has been sent");
	client_job->awaited = true;
	answer(client_job);
	return 0;
}

static bool has_number(const struct wire_message *request, const char *key, int most, int *number)
{
	int64_t value = -1;

	wire_integer(wire_get(request, key), &value);
	*number = (int)value;
	return value >= 0 && value <= most;
}

static int verb_tell(void *context, struct client *client, const struct wire_message *request)
{
	struct client_job *client_job = job_on_connection(client);
	int number;

	(void)context;
	if (!client_job)
		return -ENOENT;
	if (!client_job->job || client_job->job_done)
		return 0;
	if (has_number(request, "interrupted", SIGRTMAX, &number))
		job_interrupted(client_job->job, number);
	if (wire_get(request, "unguarded"))
		job_unguarded(client_job->job);
	if (has_number(request, "status", UINT8_MAX, &number) && !client_job->told_end) {
		client_job->told_end = true;
		job_command_ended(client_job->job, number);
	}
	return 0;
}

struct client_jobs *client_jobs_new(struct agent *agent)
{
	static const struct verb verbs[] = {
		{ "run", verb_run },
		{ "await", verb_await },
		{ "tell", verb_tell },
		{ "terms", verb_terms },
		{},
	};
	struct client_jobs *client_jobs = must(calloc(1, sizeof(*client_jobs)));

	client_jobs->agent = agent;
	client_jobs->hooks_idle = must(evtimer_new(agent->core->base, on_hooks_idle, client_jobs));
	server_add_verbs(agent->server, verbs, client_jobs);
	spans_set_ensure_job(agent->spans, ensure_job, client_jobs);
	return client_jobs;
}

void client_jobs_free(struct client_jobs *client_jobs)
{
	if (!client_jobs)
		return;
	while (client_jobs->list.count)
		client_job_free(client_jobs->list.items[--client_jobs->list.count]);
	vec_free(&client_jobs->list);
	on_hooks_idle(-1, 0, client_jobs);
	event_free(client_jobs->hooks_idle);
	free(client_jobs);
}

size_t client_jobs_count(const struct client_jobs *client_jobs)
{
	size_t running = 0;

	if (!client_jobs)
		return 0;
	vec_foreach(client_job, &client_jobs->list)
		running += (*client_job)->job || (*client_job)->policy_job;
	return running;
}

size_t client_jobs_connections(const struct client_jobs *client_jobs)
{
	return client_jobs ? client_jobs->connections : 0;
}

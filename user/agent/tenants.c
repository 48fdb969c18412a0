/*
 * The verbs of an unprivileged `run`. A job is known only by the connection that began
 * it: no request names one, so none can reach another's.
 */
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "agent/tenant.h"
#include "spans/spans.h"

#define NAME_MOST 4096
/* Attaching the fd hooks just after detaching them waits for RCU, for tens of milliseconds. */
#define HOOKS_LINGER (60 * SECOND)

struct tenants {
	struct agent *agent;
	VEC(struct tenant *) list;
	size_t attended;
	int lingering; /* an empty account, which keeps the hooks attached; or 0 */
	struct event *linger_end;
};

static void on_linger_end(evutil_socket_t fd, short what, void *argument)
{
	struct tenants *tenants = argument;

	(void)fd, (void)what;
	if (tenants->lingering > 0)
		account_close(tenants->agent->core->engine, tenants->lingering);
	tenants->lingering = 0;
}

static void linger(struct tenants *tenants)
{
	if (tenants->lingering <= 0)
		tenants->lingering = account_open(tenants->agent->core->engine,
						  &(struct account_setup){ .flags = ACCOUNT_FDS });
	timer_set_at(tenants->linger_end, now_ns() + HOOKS_LINGER);
}

static void forget(struct tenant *tenant)
{
	struct tenants *tenants = tenant->agent->tenants;

	vec_foreach(at, &tenants->list)
		if (*at == tenant)
			*at = tenants->list.items[--tenants->list.count];
	tenant_free(tenant);
}

static void on_guest_gone(void *argument)
{
	struct tenants *tenants = argument;

	tenants->attended--;
	agent_check_drained(tenants->agent);
}

/* If it is the agent that goes, the client decides what becomes of the tree. */
static void on_client_gone(void *argument)
{
	struct tenant *tenant = argument;
	struct tenants *tenants = tenant->agent->tenants;

	tenant->client = NULL;
	on_guest_gone(tenants);
	if (!tenant->agent->stopping)
		tenant_abandon(tenant);
	else if (tenant->job)
		job_unmeasured(tenant->job, true, "the agent stopped before the job did");
}

static void answer(struct tenant *tenant)
{
	auto_wire struct wire_line reply = wire_start("ok");

	if (tenant->released.count) {
		pid_t pid = tenant->released.items[--tenant->released.count];

		wire_add_integer(&reply, "released", pid_for_client(tenant->client, pid));
	} else if (!tenant->rendering.report && tenant->rendering.reply.length) {
		wire_free(&reply);
		reply = tenant->rendering.reply;
		tenant->rendering.reply = (struct wire_line){ 0 };
	} else {
		return;
	}
	tenant->awaited = false;
	client_reply_and_free(tenant->client, &reply);
}

static void on_changed(struct tenant *tenant)
{
	if (tenant->client && tenant->awaited)
		answer(tenant);
	if (!tenant->client && !tenant->job && !tenant->ceiling && !tenant->rendering.report)
		forget(tenant);
}

static int check_room(const struct tenants *tenants, const struct verified_peer *verified)
{
	uint32_t account = proc_by_pid(tenants->agent->core->engine, verified->pid).account;
	size_t own = 0;

	if (tenants->agent->draining && !account)
		return fail(ESHUTDOWN, "the agent is stopping, and takes no new job");
	vec_foreach(tenant, &tenants->list)
		own += (*tenant)->uid == verified->facts.uid;
	if (own >= AGENT_JOBS_PER_USER)
		return fail(EUSERS, "the agent keeps at most %d jobs of one user",
			    AGENT_JOBS_PER_USER);
	return 0;
}

static struct tenant *tenant_add(struct tenants *tenants, const struct verified_peer *verified)
{
	struct tenant *tenant = must(calloc(1, sizeof(*tenant)));

	tenant->agent = tenants->agent;
	tenant->uid = verified->facts.uid;
	tenant->name = json_text_sized(verified->facts.line, NAME_MOST);
	tenant->changed = on_changed;
	options_init(&tenant->options, FOR_RUN);
	return *vec_push(&tenants->list) = tenant;
}

static int refuse(struct tenants *tenants, struct tenant *tenant, int error)
{
	tenants->agent->totals.refused++;
	if (tenant)
		forget(tenant);
	return error;
}

static void replace(char **text, const char *with)
{
	free(*text);
	*text = must(strdup(with ?: ""));
}

/* The process is still a copy of the client: what it is about to run is only the client's word. */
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

static void accept_run(struct tenant *tenant, struct client *client)
{
	auto_wire struct wire_line reply = wire_start("ok");
	const struct terms *terms = &tenant->terms;

	wire_add(&reply, "socket", basename(server_address(tenant->agent->server)));
	if (tenant_is_budgeted(tenant) && !terms->continue_on_loss)
		wire_add(&reply, "stop-on-loss", NULL);
	for (int budget = 0; budget < BUDGET_COUNT; budget++)
		if (terms->lowered & 1U << budget && !terms->options.report_only)
			wire_add(&reply, "lowered", budget_name(budget));
	tenant->client = client;
	tenant->agent->tenants->attended++;
	client_keep(client, on_client_gone, tenant);
	client_reply(client, &reply);
}

static int verb_run(void *context, struct client *client, const struct wire_message *request)
{
	struct tenants *tenants = context;
	auto_peer struct verified_peer command = NO_PEER;

	if (client_state(client, on_client_gone))
		return fail(EALREADY, "a connection carries one job");

	int error = verify_child(&command, client) ?: check_room(tenants, &command);

	if (error)
		return refuse(tenants, NULL, error);
	watches_offer(tenants->agent->watches, &command.facts, command.pidfd);
	name_command(&command.facts, request);

	struct tenant *tenant = tenant_add(tenants, &command);

	error = read_options(&tenant->options, request) ?: tenant_take_command(tenant, &command);
	if (error)
		return refuse(tenants, tenant, error);
	if (!tenant->options.cpu_only)
		linger(tenants);
	accept_run(tenant, client);
	return 0;
}

static int take_guest(struct tenants *tenants, const struct verified_peer *peer)
{
	int error = check_room(tenants, peer);

	if (error)
		return refuse(tenants, NULL, error);
	watches_offer(tenants->agent->watches, &peer->facts, peer->pidfd);

	struct tenant *tenant = tenant_add(tenants, peer);

	/* Its spans look for the leaks; this has the kernel keep their stacks. */
	tenant->options.leaks = LEAK_ALL;
	error = tenant_take_process(tenant, peer);
	if (error)
		return refuse(tenants, tenant, error);
	linger(tenants);
	return 0;
}

/* A process that is in no job gets one for its spans, until it and its children have ended. */
static int welcome(void *context, struct client *client)
{
	struct tenants *tenants = context;
	struct core *core = tenants->agent->core;
	struct proc proc = proc_by_pid(core->engine, client_peer(client)->pid);
	auto_peer struct verified_peer peer = NO_PEER;
	bool housed = tenant_of(job_of(core, proc.account));

	if (!housed || proc.origin.time > client_since_ns(client)) {
		int error = verify_peer(&peer, client) ?: housed ? 0 : take_guest(tenants, &peer);

		if (error)
			return error;
		client_vouch(client);
	}
	tenants->attended += !client_state(client, on_guest_gone);
	client_keep(client, on_guest_gone, tenants);
	return 0;
}

/* For `bursar span`, which has to stop its own command if the agent goes. */
static int verb_terms(void *context, struct client *client, const struct wire_message *request)
{
	struct core *core = ((struct tenants *)context)->agent->core;
	int error = welcome(context, client);
	uint32_t account = proc_by_pid(core->engine, client_peer(client)->pid).account;
	struct tenant *tenant = tenant_of(job_of(core, account));
	auto_wire struct wire_line reply = wire_start("ok");

	(void)request;
	if (error)
		return error;
	if (tenant)
		tenant_release_wrapper(tenant, client);
	if (tenant && tenant->terms.continue_on_loss)
		wire_add(&reply, "continue-on-loss", NULL);
	else if (tenant && options_kill(&tenant->terms.options))
		wire_add(&reply, "stop-on-loss", NULL);
	client_reply(client, &reply);
	return 0;
}

/* The verbs below hold up no other, so that a signal can be told while the report is awaited. */
static struct tenant *sender(struct client *client)
{
	struct tenant *tenant = client_state(client, on_client_gone);

	if (tenant)
		client_carry_on(client);
	else
		set_failure("this connection has no job");
	return tenant;
}

static int verb_await(void *context, struct client *client, const struct wire_message *request)
{
	struct tenant *tenant = sender(client);

	(void)context, (void)request;
	if (!tenant)
		return -ENOENT;
	if (!tenant->job && !tenant->rendering.report && !tenant->rendering.reply.length)
		return fail(EALREADY, "this job's report has been sent");
	tenant->awaited = true;
	answer(tenant);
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
	struct tenant *tenant = sender(client);
	int number;

	(void)context;
	if (!tenant)
		return -ENOENT;
	if (!tenant->job || tenant->job_done)
		return 0;
	if (has_number(request, "interrupted", SIGRTMAX, &number))
		job_interrupted(tenant->job, number);
	if (wire_get(request, "unguarded"))
		job_unguarded(tenant->job);
	if (has_number(request, "status", UINT8_MAX, &number) && !tenant->told_end) {
		tenant->told_end = true;
		job_command_ended(tenant->job, number);
	}
	return 0;
}

struct tenants *tenants_new(struct agent *agent)
{
	static const struct verb verbs[] = {
		{ "run", verb_run },
		{ "await", verb_await },
		{ "tell", verb_tell },
		{ "terms", verb_terms },
		{ 0 },
	};
	struct tenants *tenants = must(calloc(1, sizeof(*tenants)));

	tenants->agent = agent;
	tenants->linger_end = must(evtimer_new(agent->core->base, on_linger_end, tenants));
	server_add_verbs(agent->server, verbs, tenants);
	spans_set_welcome(agent->spans, welcome, tenants);
	return tenants;
}

void tenants_free(struct tenants *tenants)
{
	if (!tenants)
		return;
	while (tenants->list.count)
		tenant_free(tenants->list.items[--tenants->list.count]);
	vec_free(&tenants->list);
	on_linger_end(-1, 0, tenants);
	event_free(tenants->linger_end);
	free(tenants);
}

size_t tenants_count(const struct tenants *tenants)
{
	size_t running = 0;

	if (!tenants)
		return 0;
	vec_foreach(tenant, &tenants->list)
		running += (*tenant)->job || (*tenant)->ceiling;
	return running;
}

size_t tenants_attended(const struct tenants *tenants)
{
	return tenants ? tenants->attended : 0;
}

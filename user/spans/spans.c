/* Who a client is, and the verbs that need no span. */
#include <math.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/procfs.h"
#include "leaks/resident.h"
#include "spans/internal.h"

static struct span_scope *scope_for(struct spans *spans, struct job *job)
{
	vec_foreach(scope, &spans->scopes)
		if ((*scope)->job == job)
			return *scope;

	struct span_scope *scope = must(calloc(1, sizeof(*scope)));

	scope->spans = spans;
	scope->core = spans->core;
	scope->job = job;
	scope->loops = (struct loops){ .progress = progress_new(true) };
	TAILQ_INIT(&scope->open);
	TAILQ_INIT(&scope->deferred);
	return *vec_push(&spans->scopes) = scope;
}

static int refuse_outsider(void)
{
	return fail(EPERM, "this process is not a member of an account that bursar keeps");
}

int spans_admit(void *context, const struct ucred *peer)
{
	const struct spans *spans = context;

	return proc_by_pid(spans->core->engine, peer->pid).serial ? 0 : refuse_outsider();
}

void spans_set_ensure_job(struct spans *spans, ensure_job_fn *ensure_job, void *context)
{
	spans->ensure_job = ensure_job;
	spans->ensure_job_context = context;
}

int caller_find(struct spans *spans, struct client *client, struct caller *caller)
{
	int error = spans->ensure_job ? spans->ensure_job(spans->ensure_job_context, client) : 0;

	if (error < 0)
		return error;

	const struct ucred *peer = client_peer(client);
	struct proc proc = proc_by_pid(spans->core->engine, peer->pid);
	/* A connection can outlive the process that made it, and its PID go to another. */
	bool is_peer = proc.origin.time <= client_since_ns(client);
	struct job *job = is_peer ? spans_job_above(job_of(spans->core, proc.account)) : nullptr;

	if (!job)
		return refuse_outsider();
	caller->proc = proc;
	caller->scope = scope_for(spans, job);
	caller->owner = peer->uid ?: job_setup_of(caller->scope->job)->owner;
	return 0;
}

/* The caller's folder in /proc. It may have become another user since it connected. */
static int open_caller(struct spans *spans, struct client *client, struct caller *caller)
{
	int error = caller_find(spans, client, caller);

	if (error)
		return error;

	const struct ucred *peer = client_peer(client);
	auto_close int dir = procfs_open(peer->pid);
	struct stat status;

	if (dir < 0 || fstat(dir, &status))
		return fail(ESRCH, "cannot find this process in /proc");
	if (peer->uid && status.st_uid != peer->uid)
		return fail(EPERM, "this process has changed its user since it connected");
	return take_fd(&dir);
}

static int verb_hello(void *context, struct client *client, const struct wire_message *request)
{
	struct spans *spans = context;
	struct caller caller;
	int error = caller_find(spans, client, &caller);

	if (error)
		return error;

	struct job *job = job_of(spans->core, caller.proc.account);

	if (retry_when_scaled(spans, client, job, verb_hello, request))
		return 0;

	auto_wire struct wire_line reply = wire_start("ok");

	wire_add_integer(&reply, "protocol", PROTOCOL_VERSION);
	wire_add(&reply, "version", BURSAR_VERSION);
	wire_add_integer(&reply, "scale_percent", llround(100 * job_scale(job)));
	client_reply(client, &reply);
	return 0;
}

static int64_t own_sockets(const struct caller *caller, const struct client *asking)
{
	const struct span *span;
	int64_t count = 1;

	TAILQ_FOREACH(span, &caller->scope->open, link)
		count += span->proc.serial == caller->proc.serial && span->client != asking;
	return count + (int64_t)loops_running(&caller->scope->loops, client_peer(asking)->pid);
}

static int verb_counts(void *context, struct client *client, const struct wire_message *request)
{
	struct spans *spans = context;
	struct engine *engine = spans->core->engine;
	struct caller caller;
	int error = caller_find(spans, client, &caller);

	(void)request;
	if (error)
		return error;

	struct thread thread = thread_by_tid(engine, &caller.proc, 0);

	/* Asking for no fd at all still puts the ledger right. */
	if (!thread.table || !ask_holdings(engine, &thread, UINT32_MAX, nullptr, nullptr))
		return fail(ENOTSUP, "this run does not follow fds (--track cpu)");

	auto_wire struct wire_line reply = wire_start("ok");

	wire_add_integer(&reply, "fds",
			 (int64_t)thread_fds(engine, &thread).live - own_sockets(&caller, client));
	wire_add_integer(&reply, "threads", caller.proc.threads);
	client_reply(client, &reply);
	return 0;
}

static int verb_resident(void *context, struct client *client, const struct wire_message *request)
{
	const char *pattern = wire_get(request, "pattern");
	struct resident_gate resident = { .text = pattern };
	struct caller caller;

	if (!pattern || !*pattern)
		return fail(EINVAL, "resident needs a pattern: some text of a mapping's path");

	auto_close int dir = open_caller(context, client, &caller);
	int error = dir < 0 ? dir : resident_measure(dir, &resident);

	if (error)
		return error;

	auto_wire struct wire_line reply = wire_start("ok");

	wire_add_integer(&reply, "bytes", (int64_t)resident.bytes);
	wire_add_integer(&reply, "mappings", (int64_t)resident.mappings);
	client_reply(client, &reply);
	return 0;
}

static int verb_soak(void *context, struct client *client, const struct wire_message *request)
{
	struct caller caller;
	int dir = open_caller(context, client, &caller);

	return dir < 0 ? dir : loops_start(&caller.scope->loops, client, dir, request);
}

static int verb_sample(void *context, struct client *client, const struct wire_message *request)
{
	struct spans *spans = context;
	struct loop_sample *sample = sample_begin(client, request);

	vec_foreach(scope, &spans->scopes)
		if (sample && &(*scope)->loops == loops_of(client))
			client_wait(client, spans->core, (*scope)->job,
				    (struct wait_setup){ WORK_INSPECT, client_peer(client)->uid,
							 sample_read, sample_end, sample });
	return 0;
}

struct spans *spans_new(struct core *core, struct server *server)
{
	static const struct verb verbs[] = {
		{ "hello", verb_hello },
		{ "counts", verb_counts },
		{ "resident", verb_resident },
		{ "begin", verb_begin },
		{ "end", verb_end },
		{ "pause", verb_pause },
		{ "resume", verb_resume },
		{ "soak", verb_soak },
		{ "stop", verb_stop },
		{ "reopen", verb_reopen },
		{ "validate", verb_validate },
		{ "sample", verb_sample },
		{ "known", verb_known },
		{ "tally", verb_tally },
		{},
	};
	struct spans *spans = must(calloc(1, sizeof(*spans)));

	spans->core = core;
	server_add_verbs(server, verbs, spans);
	return spans;
}

static void scope_free(struct span_scope *scope)
{
	scenarios_free(&scope->loops.scenarios);
	known_state_free(&scope->known);
	free(scope);
}

static void scope_close(struct span_scope *scope)
{
	while (!TAILQ_EMPTY(&scope->open)) {
		struct span *span = TAILQ_FIRST(&scope->open);

		client_close(span->client);
		span_abandon(span);
	}
	deferrals_abandon(scope);
	scope_judge_moved(scope);
	loops_abandon(&scope->loops);
	if (scope->loops.scenarios.list.count)
		job_set_soak(scope->job, &scope->loops.scenarios);
	scope_free(scope);
}

void spans_close(struct spans *spans, struct job *job)
{
	vec_foreach(scope, &spans->scopes) {
		if ((*scope)->job != job)
			continue;
		scope_close(*scope);
		*scope = spans->scopes.items[--spans->scopes.count];
		return;
	}
}

void spans_free(struct spans *spans)
{
	if (!spans)
		return;
	vec_foreach(scope, &spans->scopes)
		scope_free(*scope);
	vec_free(&spans->scopes);
	free(spans);
}

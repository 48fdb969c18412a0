/* A span's life: what it is asked to be, where it sits among the others, and its account. */
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"
#include "core/operator.h"
#include "judge/known.h"
#include "kernel/enforcement.h"
#include "spans/internal.h"

#define NAME_BYTES_MAX 4000
/* Below the accounts of one load, so that no client takes them all. */
#define OPEN_IN_PROCESS_MAX 128
#define OPEN_IN_JOB_MAX 240
#define OPEN_OF_USER_MAX 384
/* In the agent. These need no account, but each is kept until the last of its overlap has ended. */
#define OVERLAPPING_OF_USER_MAX 40000

struct span *span_of(const struct job *job)
{
	return job && job_setup_of(job)->kind == JOB_SPAN ? job_setup_of(job)->context : nullptr;
}

/* A watch can sit between a span and the job or span around it. */
static struct job *skip_watch(struct job *job)
{
	return job && job_is_watch(job) ? job_setup_of(job)->parent : job;
}

struct job *spans_job_above(struct job *job)
{
	job = skip_watch(job);
	return span_of(job) ? span_of(job)->scope->job : job;
}

struct thread span_thread(const struct span *span)
{
	struct engine *engine = span->scope->core->engine;
	pid_t own = span->reach == REACH_THREAD ? span->task : 0;
	struct thread thread = thread_by_tid(engine, &span->proc, own);

	return thread.task ? thread : thread_by_tid(engine, &span->proc, 0);
}

void span_attach(struct span *span, struct client *client)
{
	usage_begin(span);
	span->client = client;
	client_keep(client, span_abandon, span);
	TAILQ_INSERT_TAIL(&span->scope->open, span, link);
}

void span_detach(struct span *span)
{
	struct span *other;

	if (!span->client)
		return;
	client_keep(take(span->client), span_abandon, nullptr);
	TAILQ_REMOVE(&span->scope->open, span, link);
	TAILQ_FOREACH(other, &span->scope->open, link)
		if (other->parent == span)
			other->parent = span->parent;
	if (span->parent && span->parent->reach == REACH_THREAD)
		vec_foreach(serial, &span->baseline.serials)
			*vec_push(&span->parent->baseline.serials) = *serial;
	span->parent = nullptr;
	if (span->pause_over)
		event_free(take(span->pause_over));
}

void span_free(struct span *span)
{
	span_detach(span);
	if (span->job)
		job_free(span->job);
	options_free(&span->options);
	span_free_baseline(&span->baseline);
	vec_free(&span->credit.by_thread);
	span_free_scans(span);
	vec_free(&span->deferral.left);
	span_record_free(&span->deferral.entry);
	free(span->note);
	free(span);
}

static int read_task(struct span *span, enum reach reach, const struct wire_field *field)
{
	int64_t id;

	if (wire_integer(field->value, &id) || id <= 0 || id > INT32_MAX)
		return fail(EINVAL, "%s needs an id above zero", field->key);
	if (span->reach != REACH_PROCESS)
		return fail(EINVAL, "a span has at most one thread or one child");
	span->reach = reach;
	span->task = (pid_t)id;
	return 0;
}

/* Test frameworks put whole parameters in a name, which is no reason to fail the test. */
static int read_name(struct span *span, const char *name)
{
	int length = (int)strnlen(name, NAME_BYTES_MAX);

	for (int back = 0; back < 3 && (name[length] & 0xc0) == 0x80; back++)
		length--;

	auto_free char *kept = format_string("%.*s%s", length, name, name[length] ? "..." : "");

	return options_set_untrusted(&span->options, FOR_SPAN, "name", kept);
}

static int read_known(struct span *span, const char *id)
{
	struct known *known = nullptr;
	int error = known_by_id(span->scope, id, &known);

	known_put(span->options.known);
	span->options.known = known_hold(known);
	return error;
}

static int read_field(struct span *span, const struct wire_field *field)
{
	if (!strcmp(field->key, "name") && field->value)
		return read_name(span, field->value);
	if (!strcmp(field->key, "thread"))
		return read_task(span, REACH_THREAD, field);
	if (!strcmp(field->key, "child"))
		return read_task(span, REACH_CHILD, field);
	if (!strcmp(field->key, "gauge") || !strcmp(field->key, "inside") ||
	    !strcmp(field->key, "interrupt"))
		return 0;
	if (!strcmp(field->key, "max-growth"))
		return parse_size(field->value ?: "", &span->growth_bytes)
			       ? fail(EINVAL, "max-growth: %s", failure())
			       : 0;
	if (!strcmp(field->key, "known"))
		return read_known(span, field->value);
	if (!strcmp(field->key, "default-leaks"))
		return parse_leak_kinds(field->value ?: "", &span->default_kinds);
	return options_set_untrusted(&span->options, FOR_SPAN, field->key, field->value);
}

/* Fds, threads and memory are counted by process, and the caller is not in its span's account. */
static int check_reach(const struct span *span, const struct wire_message *request)
{
	static const enum budget by_process[] = { BUDGET_FDS, BUDGET_THREADS, BUDGET_RSS };

	if (span->reach != REACH_PROCESS && wire_get(request, "inside"))
		return fail(EINVAL, "only a process-wide span says what it is inside");
	if (span->reach == REACH_CHILD && (span->growth_bytes || wire_get(request, "gauge")))
		return fail(EINVAL, "gauges and max-growth are for a span within one process");
	for (size_t i = 0; i < ARRAY_SIZE(by_process) && span->reach != REACH_CHILD; i++)
		if (span->options.limit[by_process[i]])
			return fail(EINVAL,
				    "max-%s limits whole processes, so it needs `bursar span` or "
				    "`bursar run`",
				    budget_name(by_process[i]));
	return 0;
}

static int read_request(struct span *span, const struct wire_message *request)
{
	struct options *options = &span->options;
	int error = 0;

	wire_foreach(field, request)
		error = error ?: read_field(span, field);
	/* Threads and mappings end with their process. */
	if (!span->default_kinds)
		span->default_kinds =
			span->reach == REACH_CHILD ? LEAK_FDS | LEAK_PROCS : LEAK_HELD;
	options_inherit(options, job_setup_of(span->scope->job)->options, span->default_kinds);
	error = error ?: options_finish(options, FOR_SPAN) ?: check_reach(span, request);
	error = error ?: interrupt_read(span, request);
	if (error)
		return error;
	if (!options->name)
		return fail(EINVAL, "a span needs a name");
	if (!engine_fd_source(span->scope->core->engine) &&
	    (options->leaks & (LEAK_FDS | LEAK_MAPS | LEAK_SHM) || options->limit[BUDGET_FDS]))
		return fail(ENOTSUP, "this run follows no fds or mappings (--track cpu), so a span "
				     "can check only leaks=threads,procs");
	return gauges_read(&span->baseline.gauges, request);
}

/* Over all the jobs of an agent. */
static size_t open_of_user(const struct spans *spans, uid_t owner)
{
	const struct span *span;
	size_t count = 0;

	vec_foreach(scope, &spans->scopes)
		TAILQ_FOREACH(span, &(*scope)->open, link)
			count += span->job && span->owner == owner;
	return count;
}

static int check_room(const struct span *span)
{
	size_t in_job = 0, in_process = 0;
	const struct span *other;

	TAILQ_FOREACH(other, &span->scope->open, link) {
		in_job += other->job != nullptr;
		in_process += other->job && other->proc.serial == span->proc.serial;
	}
	if (in_process >= OPEN_IN_PROCESS_MAX)
		return fail(ENOSPC, "a process can have at most %d spans open",
			    OPEN_IN_PROCESS_MAX);
	if (in_job >= OPEN_IN_JOB_MAX)
		return fail(ENOSPC, "a run can have at most %d spans open", OPEN_IN_JOB_MAX);
	if (open_of_user(span->scope->spans, span->owner) >= OPEN_OF_USER_MAX)
		return fail(ENOSPC, "a user can have at most %d spans open", OPEN_OF_USER_MAX);
	return 0;
}

bool spans_wrap_command(struct client *client, struct job *above)
{
	struct span *span = span_on(client);

	if (!span || span->reach != REACH_CHILD || span->id != 1)
		return false;
	span->operator_job = above;
	return true;
}

static void on_child_done(void *context, struct job *job)
{
	struct span *span = context;

	if (span->operator_job)
		job_report_operator_budgets(job, &span->options, span->operator_job);
	span_job_done(span, job);
}

void spans_give_up_threads(struct spans *spans, pid_t pid)
{
	struct core *core = spans->core;
	struct proc proc = proc_by_pid(core->engine, pid);
	struct span *span;

	for_each_thread_of(thread, core->engine, &proc)
		if (thread->account != proc.account)
			job_take_thread(job_of(core, proc.account), thread);
	vec_foreach(scope, &spans->scopes)
		TAILQ_FOREACH(span, &(*scope)->open, link)
			if (span->reach != REACH_CHILD && span->proc.serial == proc.serial)
				span_note(span, true,
					  "one of the agent's watches adopted this process while "
					  "the span was open");
}

int span_start_job(struct span *span, struct job *parent)
{
	const struct job_setup setup = {
		.kind = JOB_SPAN,
		.name = span->options.name,
		.options = &span->options,
		.style = span->reach == REACH_CHILD ? JOB_WHOLE : JOB_LIGHT,
		.parent = parent,
		.owner = span->owner,
		.done = span->reach == REACH_CHILD ? on_child_done : nullptr,
		.breached = span->interrupt.wanted ? interrupt_begin : nullptr,
		.context = span,
	};

	span->parent = span_of(skip_watch(parent));
	if (spans_job_above(parent) != span->scope->job)
		return fail(EPERM, "%d belongs to another account", span->task);

	int error = check_room(span) ?: job_start(span->scope->core, &setup, &span->job);

	if (error)
		return error;
	span->account = job_account(span->job);
	return span->growth_bytes ? job_limit_growth(span->job, &span->proc, span->growth_bytes)
				  : 0;
}

static int open_for_thread(struct span *span)
{
	struct core *core = span->scope->core;
	struct thread thread = thread_by_tid(core->engine, &span->proc, span->task);
	struct span *other;

	if (!thread.task)
		return fail(ESRCH, "this process has no thread %d", span->task);

	int error = span_start_job(span, job_of(core, thread.account)) ?: span_take_baseline(span);

	if (error)
		return error;
	TAILQ_FOREACH(other, &span->scope->open, link)
		if (other->reach == REACH_THREAD && other->proc.serial == span->proc.serial &&
		    !account_within(core->engine, span->account, other->account))
			other->baseline.ran_beside_others = span->baseline.ran_beside_others = true;
	job_take_thread(span->job, &thread);
	return 0;
}

static int check_overlaps(const struct spans *spans, uid_t owner)
{
	const struct span *span;
	double kept = 0;

	vec_foreach(scope, &spans->scopes)
		TAILQ_FOREACH(span, &(*scope)->open, link)
			if (span->overlap && span->owner == owner)
				kept += (double)span->overlap->members.count /
					(double)span->overlap->open;
	if (spans->ensure_job && kept > OVERLAPPING_OF_USER_MAX - 0.5)
		return fail(ENOSPC, "a user can have at most %d spans that overlap without a break",
			    OVERLAPPING_OF_USER_MAX);
	return 0;
}

static int find_outer(struct span *span, const char *inside)
{
	struct span *other;
	int64_t id = 0;

	wire_integer(inside, &id);
	TAILQ_FOREACH(other, &span->scope->open, link) {
		if (other->proc.serial != span->proc.serial)
			continue;
		if (other->reach == REACH_THREAD)
			return fail(EBUSY,
				    "a process-wide span cannot begin while the thread's span "
				    "'%.200s' is open",
				    other->options.name);
		if (other->reach == REACH_PROCESS && other->id == (uint64_t)id)
			span->parent = other;
	}
	if (inside && !span->parent)
		return fail(ENOENT, "this process has no open process-wide span %.40s", inside);
	return 0;
}

static int open_for_process(struct span *span, const char *inside)
{
	struct core *core = span->scope->core;
	struct memory_use use = {};
	int error = span->growth_bytes ? proc_read_memory(core->engine, &span->proc, &use) : 0;

	span->baseline.resident_bytes = use.resident;
	error = error ?: check_overlaps(span->scope->spans, span->owner) ?: find_outer(span, inside) ?: overlap_join(span);

	if (error || span->overlap)
		return error;

	struct job *parent = job_of(core, span->proc.account);

	/* The outer span has lost its threads if a watch has adopted the process since. */
	if (span->parent &&
	    account_within(core->engine, span->parent->account, job_account(parent)))
		parent = span->parent->job;

	error = span_start_job(span, parent) ?: span_take_baseline(span);

	uint32_t from = account_status(core->engine, span->account).parent;

	/* One that has yet to be taken may be starting another. */
	for (int pass = 0, taken = 1; !error && taken && pass < 8; pass++) {
		taken = 0;
		for_each_thread_of(thread, core->engine, &span->proc) {
			if (thread->account == from) {
				job_take_thread(span->job, thread);
				taken++;
			}
		}
	}
	return error;
}

static struct thread find_child(const struct span *span)
{
	struct engine *engine = span->scope->core->engine;

	for_each_proc_in(proc, engine, 0) {
		if (proc->ppid != (uint32_t)span->pid || proc->origin.time < span->proc.origin.time)
			continue;
		for_each_thread_of(thread, engine, proc)
			if (thread_is_alive(thread) && thread->task == proc->leader &&
			    (thread->inner_tid == (uint32_t)span->task ||
			     (thread->inner_tid == 1 && proc->pid == (uint32_t)span->task)))
				return *thread;
	}
	return (struct thread){};
}

static int open_for_child(struct span *span)
{
	struct core *core = span->scope->core;
	struct thread thread = find_child(span);

	if (!thread.task)
		return fail(ESRCH, "this process has no child %d", span->task);
	span->pid = (pid_t)thread_proc(core->engine, &thread).pid;

	int error = span_start_job(span, job_of(core, thread.account));

	if (error == -ENOTSUP && span->options.leaks & LEAK_MAPS)
		return fail(ENOTSUP, "to see mappings at a command's exit, the run itself needs "
				     "--leaks=maps");
	/* Its ledger keeps no origins until someone asks for them. */
	if (!error && span->options.leaks & LEAK_FDS)
		ask_baseline(core->engine, &thread, false, nullptr, nullptr);
	return error ?: job_take_command(span->job, span->pid);
}

static int open_span(struct span *span, const struct wire_message *request)
{
	switch (span->reach) {
	case REACH_THREAD:
		return open_for_thread(span);
	case REACH_PROCESS:
		return open_for_process(span, wire_get(request, "inside"));
	default:
		return open_for_child(span);
	}
}

int verb_validate(void *spans, struct client *client, const struct wire_message *request)
{
	struct caller caller;
	int error = caller_find(spans, client, &caller);

	if (error)
		return error;

	struct span span = { .scope = caller.scope, .reach = REACH_PROCESS };

	options_init(&span.options, FOR_SPAN);
	wire_foreach(field, request)
		error = error ?: read_field(&span, field);
	options_free(&span.options);
	if (!error)
		client_reply(client, nullptr);
	return error;
}

int verb_begin(void *spans, struct client *client, const struct wire_message *request)
{
	uint64_t asked = now_ns();
	struct caller caller;
	int error = caller_find(spans, client, &caller);

	if (error)
		return error;
	if (client_state(client, span_abandon))
		return fail(EBUSY, "this connection has a span open; each needs its own");

	struct span *span = must(calloc(1, sizeof(*span)));

	span->scope = caller.scope;
	span->reach = REACH_PROCESS;
	span->owner = caller.owner;
	span->proc = caller.proc;
	span->pid = (pid_t)caller.proc.pid;
	options_init(&span->options, FOR_SPAN);
	error = read_request(span, request);

	bool later =
		!error && !span->options.scale &&
		(span->options.limit[BUDGET_CPU] || span->growth_bytes) &&
		retry_when_scaled(spans, client, job_of(caller.scope->core, caller.proc.account),
				  verb_begin, request);

	if (!later && !error)
		error = open_span(span, request);
	if (later || error) {
		span_free(span);
		return error;
	}
	span->id = ++span->scope->last_id;
	span->parent_id = span->parent ? span->parent->id : 0;
	/* An overlap keeps the account of a member that has ended. */
	if (span->parent && !span->parent->client)
		span->parent = nullptr;
	span_attach(span, client);
	job_discount_own_delay(overlap_head(span)->job, asked);

	auto_wire struct wire_line reply = wire_start("ok");

	wire_add_integer(&reply, "id", (int64_t)span->id);
	if (!span->options.leaks && !wire_get(request, "leaks"))
		wire_add(&reply, "unchecked", "1");
	client_reply(client, &reply);
	return 0;
}

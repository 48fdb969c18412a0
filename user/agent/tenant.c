#include "agent/tenant.h"

#include <signal.h>
#include <string.h>

#include "base/error.h"
#include "core/operator.h"
#include "report/json.h"
#include "spans/spans.h"

bool tenant_is_budgeted(const struct tenant *tenant)
{
	return options_kill(&tenant->options) || options_kill(&tenant->terms.options);
}

static void log_verdict(const struct tenant *tenant, const char *kind, bool by_operator,
			describe_fn *describe, void *subject)
{
	journal_write_later(tenant->agent->journal, "verdict",
			    json_pack("{ss sI sO sb}", "kind", kind, "uid", (json_int_t)tenant->uid,
				      "name", tenant->name, "by_operator", by_operator),
			    tenant->uid, describe, subject);
}

/* On the user's worker. */
static json_t *render(void *context)
{
	struct rendering *rendering = context;
	auto_report struct report *report = rendering->report;

	report_finish(report);
	rendering->verdict = report->judgement.verdict;
	if (rendering->reply.length) {
		auto_free char *text = report_text(report, REPORT_SENT_MAX);

		wire_add(&rendering->reply, "report", text);
	}
	return journal_summary(report);
}

static void on_rendered(void *context)
{
	struct tenant *tenant = context;

	tenant->rendering.report = NULL;
	tenant->agent->totals.verdicts[tenant->rendering.verdict]++;
	if (tenant->changed)
		tenant->changed(tenant);
}

static void conclude(struct tenant *tenant)
{
	struct job_totals *totals = &tenant->agent->totals;
	struct rendering *rendering = &tenant->rendering;
	struct job *job = tenant->job;

	spans_close(tenant->agent->spans, job);
	job_stop(job);
	if (tenant->ceiling)
		job_report_operator_budgets(job, &tenant->options, tenant->ceiling);
	tenant->by_operator = job_exceeded_by_operator(job);
	rendering->report = job_take_report(job);
	if (tenant->client)
		rendering->reply = wire_start("ok");
	/* The job was ended for lack of room, and the list of untracked tasks may have been full
	 * too. */
	if (tenant->client && job_books(job).lost[LOST_TASKS] && tenant_is_budgeted(tenant))
		wire_add(&rendering->reply, "kill-rest", NULL);
	totals->breaches[job_exceeded(job)]++;
	totals->cpu_ns += job_books(job).cpu_ns;
	totals->wait_ns += job_books(job).wait_ns;
	log_verdict(tenant, job_kind_name(job_setup_of(job)->kind), tenant->by_operator, render,
		    rendering);
	core_after_naming(tenant->uid, on_rendered, tenant);
	agent_retire_job(tenant->agent, take(tenant->job));
}

/* A breach that the job's report does not have came from what outlived the job or its budget. */
static void lift_ceiling(struct tenant *tenant)
{
	struct job *ceiling = take(tenant->ceiling);
	bool lapses = !tenant->ceiling_done && job_books(ceiling).levels[LEVEL_PROCS].live;

	if (lapses)
		job_unmeasured(ceiling, true, "the agent stopped before these processes did");

	auto_report struct report *report = agent_close_job(tenant->agent, ceiling);

	if (lapses || (job_exceeded(ceiling) && !tenant->by_operator)) {
		tenant->agent->totals.breaches[job_exceeded(ceiling)]++;
		log_verdict(tenant, "leftovers", true, journal_take_summary, take(report));
	}
	agent_retire_job(tenant->agent, ceiling);
}

static void advance(struct tenant *tenant)
{
	bool being_killed = tenant->ceiling && !tenant->ceiling_done &&
			    job_exceeded(tenant->ceiling) && !tenant->terms.options.report_only;

	if (tenant->job && tenant->job_done && !being_killed && !tenant->wrapper_connected)
		conclude(tenant);
	if (!tenant->job && tenant->ceiling && tenant->ceiling_done)
		lift_ceiling(tenant);
	tenant->changed(tenant);
}

static void on_job_done(void *context, struct job *job)
{
	struct tenant *tenant = context;

	(void)job;
	tenant->job_done = true;
	advance(tenant);
}

static void on_ceiling_done(void *context, struct job *job)
{
	struct tenant *tenant = context;

	(void)job;
	tenant->ceiling_done = true;
	advance(tenant);
}

static void on_released(void *context, pid_t pid)
{
	struct tenant *tenant = context;

	*vec_push(&tenant->released) = pid;
	tenant->changed(tenant);
}

struct tenant *tenant_of(struct job *job)
{
	job = spans_job_above(job);
	return job && job_setup_of(job)->done == on_job_done ? job_setup_of(job)->context : NULL;
}

/* The new jobs go inside the job or watch that has the process, so that it escapes no budget. */
static int start_jobs(struct tenant *tenant, const struct verified_peer *verified,
		      struct job_setup setup)
{
	struct core *core = tenant->agent->core;
	struct job_setup above = {
		.kind = JOB_CEILING,
		.name = json_string_value(tenant->name),
		.options = &tenant->terms.options,
		.style = JOB_LIGHT,
		.parent = job_of(core, proc_by_pid(core->engine, verified->pid).account),
		.owner = tenant->uid,
		.confined = verified->facts.pid_depth > tenant->agent->pid_depth,
		.signals_all = true,
		.done = on_ceiling_done,
		.context = tenant,
	};
	int error = options_have_budget(above.options)
			    ? agent_start_job(tenant->agent, &above, tenant->uid, &tenant->ceiling)
			    : 0;

	setup.name = above.name;
	setup.options = &tenant->options;
	setup.parent = tenant->ceiling ?: above.parent;
	setup.owner = tenant->uid;
	setup.confined = above.confined;
	setup.done = on_job_done;
	setup.released = on_released;
	setup.context = tenant;
	return error ?: agent_start_job(tenant->agent, &setup, tenant->uid, &tenant->job);
}

static int finish_taking(struct tenant *tenant, const struct verified_peer *verified, int error)
{
	error = error ?: peer_confirm(verified);
	if (error) {
		job_free(take(tenant->job));
		job_free(take(tenant->ceiling));
	} else if (tenant->ceiling) {
		job_took_members(tenant->ceiling);
	}
	return error;
}

int tenant_take_command(struct tenant *tenant, const struct verified_peer *command)
{
	tenant->terms =
		agent_policy_terms(&tenant->agent->policy, &command->facts, &tenant->options);
	if (!tenant->options.leftovers && options_kill_leftovers(&tenant->terms.options))
		tenant->options.leftovers = LEFTOVERS_KILL;

	int error = start_jobs(tenant, command, (struct job_setup){ .kind = JOB_RUN });

	return finish_taking(tenant, command, error ?: job_take_command(tenant->job, command->pid));
}

int tenant_take_process(struct tenant *tenant, const struct verified_peer *process)
{
	tenant->terms =
		agent_policy_terms(&tenant->agent->policy, &process->facts, &tenant->options);

	tenant->first_pid = process->pid;

	int error =
		start_jobs(tenant, process, (struct job_setup){ JOB_ATTACH, .style = JOB_LIGHT });

	return finish_taking(tenant, process,
			     error ?: job_take_tree(tenant->job, process->pid, false));
}

static void on_wrapper_gone(void *argument)
{
	struct tenant *tenant = argument;

	tenant->wrapper_connected = false;
	if (!tenant->agent->stopping)
		advance(tenant);
}

void tenant_release_wrapper(struct tenant *tenant, struct client *client)
{
	struct job *jobs[] = { tenant->job, tenant->ceiling };

	if (!tenant->job || !tenant->ceiling || tenant->first_pid != client_peer(client)->pid ||
	    !spans_wrap_command(client, tenant->ceiling))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		members_adopt(tenant->agent->core->engine, job_account(jobs[i]), ADOPT_TREE,
			      tenant->first_pid, ADOPT_RELEASE);
	tenant->first_pid = 0;
	tenant->wrapper_connected = true;
	client_keep(client, on_wrapper_gone, tenant);
}

void tenant_abandon(struct tenant *tenant)
{
	if (tenant->job && !tenant->job_done) {
		job_unmeasured(tenant->job, true, "the client went away");
		tenant->job_done = !options_kill(&tenant->options);
	}
	if (tenant->job && !tenant->job_done) {
		job_abort(tenant->job);
		if (!tenant->told_end)
			job_command_ended(tenant->job, 128 + SIGKILL);
	}
	advance(tenant);
}

void tenant_free(struct tenant *tenant)
{
	tenant->changed = NULL;
	if (tenant->job)
		conclude(tenant);
	if (tenant->ceiling)
		lift_ceiling(tenant);
	/* Only an agent that is stopping frees one so early. */
	if (tenant->rendering.report)
		work_finish(WORK_REPORT);
	options_free(&tenant->options);
	json_decref(tenant->name);
	wire_free(&tenant->rendering.reply);
	vec_free(&tenant->released);
	free(tenant);
}

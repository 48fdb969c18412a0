#include "agent/tenant.h"

#include <signal.h>
#include <string.h>

#include "base/error.h"

const char *const verdict_names[VERDICTS] = { "ok", "failed", "over_budget", "leak", "incomplete" };

bool tenant_is_budgeted(const struct tenant *tenant)
{
	return options_kill(&tenant->options) || options_kill(&tenant->terms.options);
}

static void show_limits(json_t *report, const struct options *ceiling)
{
	json_t *limits = json_object_get(json_object_get(report, "budget"), "limits");

	for (int budget = 0; budget < BUDGET_COUNT && !ceiling->report_only; budget++) {
		json_int_t limit = (json_int_t)ceiling->limit[budget];
		json_int_t own =
			limit ? json_integer_value(json_object_get(limits, budget_name(budget)))
			      : 0;

		if (limit && (!own || limit < own))
			json_object_set_new(limits, budget_name(budget), json_integer(limit));
	}
}

/* To the job itself, a kill from above looks like any other signal. */
static void take_breach(struct tenant *tenant)
{
	json_auto_t *above = job_report(tenant->ceiling);
	json_t *report = tenant->report;
	bool killed = !tenant->terms.options.report_only;

	tenant->by_operator = true;
	json_object_set(report, "budget", json_object_get(above, "budget"));
	json_object_set(report, "hang", json_object_get(above, "hang") ?: json_null());
	if (killed || !strcmp(json_string_value(json_object_get(report, "verdict")), "ok"))
		json_object_set_new(report, "verdict", json_string("over_budget"));
	if (killed)
		json_object_set_new(report, "exit_status", json_integer(EXIT_OVER_BUDGET));
}

static void log_verdict(const struct tenant *tenant, const char *kind, const json_t *report,
			bool by_operator)
{
	json_t *fields = json_pack("{ss sI sO}", "kind", kind, "uid", (json_int_t)tenant->uid,
				   "name", tenant->name);

	json_object_update_new(fields, journal_summary(report));
	json_object_set_new(fields, "by_operator", json_boolean(by_operator));
	journal_write(tenant->agent->journal, "verdict", fields);
}

static void count_verdict(struct tenant *tenant)
{
	struct job_totals *totals = &tenant->agent->totals;
	const char *verdict = json_string_value(json_object_get(tenant->report, "verdict"));
	struct books books = job_books(tenant->job);

	for (int i = 0; i < VERDICTS; i++)
		totals->verdicts[i] += !strcmp(verdict, verdict_names[i]);
	totals->breaches[job_exceeded(tenant->by_operator ? tenant->ceiling : tenant->job)]++;
	totals->cpu_ns += books.cpu_ns;
	totals->wait_ns += books.wait_ns;
}

static void conclude(struct tenant *tenant)
{
	struct job *job = tenant->job;

	tenant->report = agent_close_job(tenant->agent, job);
	if (tenant->ceiling && job_exceeded(tenant->ceiling) && !job_exceeded(job))
		take_breach(tenant);
	else if (tenant->ceiling)
		show_limits(tenant->report, &tenant->terms.options);
	tenant->has_strays =
		job_books(job).lost[LOST_TASKS] &&
		(tenant->by_operator ? options_kill(&tenant->terms.options)
				     : job_exceeded(job) && options_kill(&tenant->options));
	count_verdict(tenant);
	log_verdict(tenant, job_setup_of(job)->kind, tenant->report, tenant->by_operator);
	agent_retire_job(tenant->agent, take(tenant->job));
}

/* A breach that the job's report does not have came from what outlived the job or its budget. */
static void lift_ceiling(struct tenant *tenant)
{
	struct job *ceiling = take(tenant->ceiling);
	bool lapses = !tenant->ceiling_done && job_books(ceiling).levels[LEVEL_PROCS].live;

	if (lapses)
		job_unmeasured(ceiling, true, "the agent stopped before these processes did");

	json_auto_t *report = agent_close_job(tenant->agent, ceiling);

	if (lapses || (job_exceeded(ceiling) && !tenant->by_operator)) {
		tenant->agent->totals.breaches[job_exceeded(ceiling)]++;
		log_verdict(tenant, "leftovers", report, true);
	}
	agent_retire_job(tenant->agent, ceiling);
}

static void advance(struct tenant *tenant)
{
	bool being_killed = tenant->ceiling && !tenant->ceiling_done &&
			    job_exceeded(tenant->ceiling) && !tenant->terms.options.report_only;

	if (tenant->job && tenant->job_done && !being_killed)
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

struct tenant *tenant_of(const struct job *job)
{
	while (job && !strcmp(job_setup_of(job)->kind, "span"))
		job = job_setup_of(job)->parent;
	return job && job_setup_of(job)->done == on_job_done ? job_setup_of(job)->context : NULL;
}

/* A process that is in a job already stays in it, so that it escapes none of its budgets. */
static int start_jobs(struct tenant *tenant, const struct verified_peer *verified,
		      struct job_setup setup)
{
	struct core *core = tenant->agent->core;
	const struct proc *proc = proc_find(core->engine, verified->pid);
	struct job_setup above = {
		.kind = "ceiling",
		.name = json_string_value(tenant->name),
		.options = &tenant->terms.options,
		.style = JOB_LIGHT,
		.parent = proc ? job_of(core, proc->account) : NULL,
		.owner = tenant->uid,
		.confined = verified->facts.pid_depth > tenant->agent->pid_depth,
		.signals_all = true,
		.done = on_ceiling_done,
		.context = tenant,
	};
	int error =
		options_have_budget(above.options) ? job_start(core, &above, &tenant->ceiling) : 0;

	setup.name = above.name;
	setup.options = &tenant->options;
	setup.parent = tenant->ceiling ?: above.parent;
	setup.owner = tenant->uid;
	setup.confined = above.confined;
	setup.done = on_job_done;
	setup.released = on_released;
	setup.context = tenant;
	return error ?: job_start(core, &setup, &tenant->job);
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

	int error = start_jobs(tenant, command, (struct job_setup){ .kind = "run" });

	return finish_taking(tenant, command, error ?: job_take_command(tenant->job, command->pid));
}

int tenant_take_process(struct tenant *tenant, const struct verified_peer *process)
{
	tenant->terms =
		agent_policy_terms(&tenant->agent->policy, &process->facts, &tenant->options);

	int error = start_jobs(tenant, process, (struct job_setup){ "attach", .style = JOB_LIGHT });

	return finish_taking(tenant, process,
			     error ?: job_take_tree(tenant->job, process->pid, false));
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
	if (tenant->job)
		conclude(tenant);
	if (tenant->ceiling)
		lift_ceiling(tenant);
	options_free(&tenant->options);
	json_decref(tenant->name);
	json_decref(tenant->report);
	vec_free(&tenant->released);
	free(tenant);
}

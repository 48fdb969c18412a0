#include "agent/client_job.h"

#include <signal.h>
#include <string.h>

#include "base/error.h"
#include "core/operator.h"
#include "report/json.h"
#include "spans/spans.h"

bool client_job_is_budgeted(const struct client_job *client_job)
{
	return options_kill(&client_job->options) || options_kill(&client_job->terms.options);
}

static void log_verdict(const struct client_job *client_job, const char *kind, bool by_operator,
			describe_fn *describe, void *subject)
{
	journal_write_later(client_job->agent->journal, "verdict",
			    json_pack("{ss sI sO sb}", "kind", kind, "uid",
				      (json_int_t)client_job->uid, "name", client_job->name,
				      "by_operator", by_operator),
			    client_job->uid, describe, subject);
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
	struct client_job *client_job = context;

	client_job->rendering.report = nullptr;
	client_job->agent->totals.verdicts[client_job->rendering.verdict]++;
	if (client_job->changed)
		client_job->changed(client_job);
}

static void conclude(struct client_job *client_job)
{
	struct job_totals *totals = &client_job->agent->totals;
	struct rendering *rendering = &client_job->rendering;
	struct job *job = client_job->job;

	spans_close(client_job->agent->spans, job);
	job_stop(job);
	if (client_job->policy_job)
		job_report_operator_budgets(job, &client_job->options, client_job->policy_job);
	client_job->by_operator = job_exceeded_by_operator(job);
	rendering->report = job_take_report(job);
	if (client_job->client)
		rendering->reply = wire_start("ok");
	/* The job was ended for lack of room, and the list of untracked tasks may have been full
	 * too. */
	if (client_job->client && job_books(job).lost[LOST_TASKS] &&
	    client_job_is_budgeted(client_job))
		wire_add(&rendering->reply, "kill-rest", nullptr);
	totals->breaches[job_exceeded(job)]++;

	struct books books = job_books(job);

	totals->cpu_ns += books.cpu_ns;
	totals->wait_ns += books.wait_ns;
	counters_add(&totals->counters, &books.counters);
	log_verdict(client_job, job_kind_name(job_setup_of(job)->kind), client_job->by_operator,
		    render, rendering);
	core_after_naming(client_job->uid, on_rendered, client_job);
	agent_retire_job(client_job->agent, take(client_job->job));
}

/* A breach that the job's report does not have came from what outlived the job or its budget. */
static void close_policy_job(struct client_job *client_job)
{
	struct job *policy_job = take(client_job->policy_job);
	bool lapses =
		!client_job->policy_job_done && job_books(policy_job).levels[LEVEL_PROCS].live;

	if (lapses)
		job_unmeasured(policy_job, true, "the agent stopped before these processes did");

	auto_report struct report *report = agent_close_job(client_job->agent, policy_job);

	if (lapses || (job_exceeded(policy_job) && !client_job->by_operator)) {
		client_job->agent->totals.breaches[job_exceeded(policy_job)]++;
		log_verdict(client_job, "leftovers", true, journal_take_summary, take(report));
	}
	agent_retire_job(client_job->agent, policy_job);
}

static void advance(struct client_job *client_job)
{
	bool being_killed = client_job->policy_job && !client_job->policy_job_done &&
			    job_exceeded(client_job->policy_job) &&
			    !client_job->terms.options.report_only;

	if (client_job->job && client_job->job_done && !being_killed &&
	    !client_job->wrapper_connected)
		conclude(client_job);
	if (!client_job->job && client_job->policy_job && client_job->policy_job_done)
		close_policy_job(client_job);
	client_job->changed(client_job);
}

static void on_job_done(void *context, struct job *job)
{
	struct client_job *client_job = context;

	(void)job;
	client_job->job_done = true;
	advance(client_job);
}

static void on_policy_job_done(void *context, struct job *job)
{
	struct client_job *client_job = context;

	(void)job;
	client_job->policy_job_done = true;
	advance(client_job);
}

static void on_released(void *context, pid_t pid)
{
	struct client_job *client_job = context;

	*vec_push(&client_job->released) = pid;
	client_job->changed(client_job);
}

struct client_job *client_job_of(struct job *job)
{
	job = spans_job_above(job);
	return job && job_setup_of(job)->done == on_job_done ? job_setup_of(job)->context : nullptr;
}

/* The new jobs go inside the job or watch that has the process, so that it escapes no budget. */
static int start_jobs(struct client_job *client_job, const struct verified_peer *verified,
		      struct job_setup setup)
{
	struct core *core = client_job->agent->core;
	struct job_setup above = {
		.kind = JOB_POLICY,
		.name = json_string_value(client_job->name),
		.options = &client_job->terms.options,
		.style = JOB_LIGHT,
		.parent = job_of(core, proc_by_pid(core->engine, verified->pid).account),
		.owner = client_job->uid,
		.confined = verified->facts.pid_depth > client_job->agent->pid_depth,
		.signals_all = true,
		.done = on_policy_job_done,
		.context = client_job,
	};
	int error = options_have_budget(above.options)
			    ? agent_start_job(client_job->agent, &above, client_job->uid,
					      &client_job->policy_job)
			    : 0;

	setup.name = above.name;
	setup.options = &client_job->options;
	setup.parent = client_job->policy_job ?: above.parent;
	setup.owner = client_job->uid;
	setup.confined = above.confined;
	setup.done = on_job_done;
	setup.released = on_released;
	setup.context = client_job;
	return error
		       ?: agent_start_job(client_job->agent, &setup, client_job->uid,
					  &client_job->job);
}

static int finish_taking(struct client_job *client_job, const struct verified_peer *verified,
			 int error)
{
	error = error ?: peer_confirm(verified);
	if (error) {
		job_free(take(client_job->job));
		job_free(take(client_job->policy_job));
	} else if (client_job->policy_job) {
		job_took_members(client_job->policy_job);
	}
	return error;
}

int client_job_take_command(struct client_job *client_job, const struct verified_peer *command)
{
	client_job->terms = agent_policy_terms(&client_job->agent->policy, &command->facts,
					       &client_job->options);
	if (!client_job->options.leftovers && options_kill_leftovers(&client_job->terms.options))
		client_job->options.leftovers = LEFTOVERS_KILL;

	int error = start_jobs(client_job, command, (struct job_setup){ .kind = JOB_RUN });

	return finish_taking(client_job, command,
			     error ?: job_take_command(client_job->job, command->pid));
}

int client_job_take_process(struct client_job *client_job, const struct verified_peer *process)
{
	client_job->terms = agent_policy_terms(&client_job->agent->policy, &process->facts,
					       &client_job->options);

	client_job->first_pid = process->pid;

	int error = start_jobs(client_job, process,
			       (struct job_setup){ JOB_ATTACH, .style = JOB_LIGHT });

	return finish_taking(client_job, process,
			     error ?: job_take_tree(client_job->job, process->pid, false));
}

static void on_wrapper_gone(void *argument)
{
	struct client_job *client_job = argument;

	client_job->wrapper_connected = false;
	if (!client_job->agent->stopping)
		advance(client_job);
}

void client_job_release_wrapper(struct client_job *client_job, struct client *client)
{
	struct job *jobs[] = { client_job->job, client_job->policy_job };

	if (!client_job->job || !client_job->policy_job ||
	    client_job->first_pid != client_peer(client)->pid ||
	    !spans_wrap_command(client, client_job->policy_job))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		members_adopt(client_job->agent->core->engine, job_account(jobs[i]), ADOPT_TREE,
			      client_job->first_pid, ADOPT_RELEASE);
	client_job->first_pid = 0;
	client_job->wrapper_connected = true;
	client_keep(client, on_wrapper_gone, client_job);
}

void client_job_abandon(struct client_job *client_job)
{
	if (client_job->job && !client_job->job_done) {
		job_unmeasured(client_job->job, true, "the client went away");
		client_job->job_done = !options_kill(&client_job->options);
	}
	if (client_job->job && !client_job->job_done) {
		job_abort(client_job->job);
		if (!client_job->told_end)
			job_command_ended(client_job->job, 128 + SIGKILL);
	}
	advance(client_job);
}

void client_job_free(struct client_job *client_job)
{
	client_job->changed = nullptr;
	if (client_job->job)
		conclude(client_job);
	if (client_job->policy_job)
		close_policy_job(client_job);
	/* Only an agent that is stopping frees one so early. */
	if (client_job->rendering.report)
		work_finish(WORK_REPORT);
	options_free(&client_job->options);
	json_decref(client_job->name);
	wire_free(&client_job->rendering.reply);
	vec_free(&client_job->released);
	free(client_job);
}

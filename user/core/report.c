/* A job's verdict, and its report as docs/report.md describes it. */
#include <string.h>
#include <sys/utsname.h>

#include "base/error.h"
#include "base/text.h"
#include "core/internal.h"
#include "core/starvation.h"
#include "judge/json.h"

static bool follows_fds(const struct job *job)
{
	return live_account(job)->flags & ACCOUNT_FDS;
}

static void replace(json_t **part, json_t *value)
{
	json_decref(*part);
	*part = value;
}

static size_t unjudged_leaks(const struct job *job)
{
	const struct leaks *leaks = job->leaks ?: job->holdings.leaks;

	return leaks ? leaks->unjudged : 0;
}

static void note_losses(struct job *job)
{
	const struct options *options = job->setup.options;
	const uint64_t *lost = job->books.lost;
	uint64_t leaks = lost[LOST_LEAKS] + unjudged_leaks(job);

	if (lost[LOST_TASKS])
		job_unmeasured(job, true, "some tasks could not be followed; raise --capacity");
	if (lost[LOST_FDS])
		job_unmeasured(job, true, "some fds could not be followed; raise --capacity");
	if (lost[LOST_SKIPPED])
		job_unmeasured(job, true,
			       "the kernel skipped the start, exec or exit of some tasks");
	if (leaks && options->leaks)
		job_unmeasured(job, true, "some leaks came too fast or were too many to be listed");
	if (lost[LOST_DETAILS])
		job_unmeasured(job, options->release.list.count,
			       "some execs and rows of finished processes were dropped");
	if (job->budgets.memory_unsure && !job->budgets.exceeded)
		job_unmeasured(job, true,
			       "RSS passed --max-rss, but confirming that by PSS needs "
			       "CAP_SYS_PTRACE, or the command's own user");
}

/* With its root gone, what an attached tree has started since is as a command's leftovers. */
static void gather_leaks(struct job *job)
{
	const struct options *options = job->setup.options;
	const struct proc *root = job->root ? proc_find(job->core->engine, job->root) : NULL;

	if (job->root && (!root || root->serial != job->root_serial) && !job->killing.account)
		leftovers_blame(job);
	if (!job->command && !job->killing.account && options->leaks & ~LEAK_PROCS &&
	    job->books.levels[LEVEL_PROCS].live)
		job_unmeasured(
			job, false,
			"leaks are judged as a process exits, and some still run; for those, "
			"use 'bursar baseline' and 'bursar check'");
	execs_judge_patterns(job);
	job->leaks = holdings_finish(&job->holdings);
}

static void read_books(struct job *job)
{
	struct engine *engine = job->core->engine;
	int64_t steal = job->steal_ns < 0 ? -1 : steal_so_far();
	const struct books *end = &job->at_command_end;

	if (is_light(job))
		job->books = account_books(engine, job->account);
	else
		replace(&job->processes,
			rows_report(&job->rows, job->setup.owner, follows_fds(job), &job->books));
	/* Waiting for leftovers to settle is bursar's time, not the command's. */
	if (end->now && leftovers_policy(job) != LEFTOVERS_WAIT &&
	    job->budgets.breach.at < end->now) {
		job->books.wall_ns = end->wall_ns;
		memcpy(job->books.state_ns, end->state_ns, sizeof(end->state_ns));
	}
	if (!is_light(job) || job->books.wait_ns >= MILLISECOND)
		replace(&job->starvation,
			starvation_report(engine, job->account, job->books.wait_ns,
					  outside_viewer(job),
					  steal < 0 ? -1 : steal - job->steal_ns));
	note_losses(job);
}

void report_gather(struct job *job)
{
	struct books books = account_books(job->core->engine, job->account);

	if (job->budgets.limit[BUDGET_CPU])
		job_scale(job);
	budgets_step(job, &books);
	read_books(job);
	if (job->holdings.leaks)
		gather_leaks(job);
}

void job_add_span(struct job *job, json_t *span)
{
	json_array_append_new(job->spans, span);
}

void job_span_leaked(struct job *job)
{
	job->span_leaked = true;
}

void job_span_killed(struct job *job, enum budget budget)
{
	job->span_killed = job->span_killed ?: budget;
}

void job_span_unjudged(struct job *job)
{
	job->span_unjudged = true;
	job_unmeasured(job, false, "some spans could not be judged");
}

void job_set_soak(struct job *job, struct scenarios *scenarios)
{
	job->span_leaked |= scenarios_findings(scenarios) & FOUND_LEAK;
	job->span_unjudged |= scenarios_findings(scenarios) & FOUND_UNMEASURED;
	scenarios_free(&job->soak);
	job->soak = *scenarios;
	*scenarios = (struct scenarios){ 0 };
}

/* A span's kill is the job's breach if the command did not get over it. */
static enum budget exceeded(const struct job *job)
{
	return job->budgets.exceeded ?: job->command_exit > 0 ? job->span_killed : BUDGET_NONE;
}

unsigned job_findings(const struct job *job)
{
	const struct options *options = job->setup.options;
	bool checks = options->leaks || json_array_size(job->spans) || options_kill(options);

	return found_if(job->incomplete, checks ? FOUND_UNMEASURED : FOUND_GAP) |
	       found_if(job->budgets.exceeded,
			options->report_only ? FOUND_BREACH : FOUND_OVER_BUDGET) |
	       found_if(job->command_exit > 0 && job->span_killed, FOUND_OVER_BUDGET) |
	       found_if(job->command_exit > 0, FOUND_FAILURE) |
	       found_if(leaks_count(job->leaks) || job->span_leaked, FOUND_LEAK) |
	       found_if(job->span_unjudged && options->leaks, FOUND_UNCHECKED);
}

static json_t *if_measured(bool measured, uint64_t number)
{
	return measured ? json_integer((json_int_t)number) : json_null();
}

static json_t *breaker(struct job *job)
{
	const struct breach *breach = &job->budgets.breach;

	if (!breach->tid || !may_see(job->setup.owner, breach->uid))
		return json_null();
	return json_pack("{si si so so}", "pid", breach->pid, "tid", breach->tid, "comm",
			 json_text_sized(breach->comm, COMM_SIZE), "stack",
			 core_frames(job->core, job->budgets.breach_stack));
}

static json_t *budget_report(struct job *job)
{
	const struct budgets *budgets = &job->budgets;
	double scale = job->execs.scale;
	json_t *limits = json_object();

	for (int budget = BUDGET_NONE + 1; budget < BUDGET_COUNT; budget++)
		json_object_set_new(limits, budget_name(budget),
				    if_measured(budgets->limit[budget], budgets->limit[budget]));
	if (budgets->growth)
		json_object_set_new(limits, "growth", json_integer((json_int_t)budgets->growth));
	return json_pack("{ss? sb so so ss so so so so}", "exceeded", budget_name(exceeded(job)),
			 "by_operator", budgets->by_operator, "scale",
			 scale == (int)scale ? json_integer((int)scale) : json_real(scale),
			 "scale_reason", json_text(job->execs.scale_reason), "enforce",
			 job->setup.options->report_only ? "report" : "kill", "limits", limits,
			 "at_ns", if_measured(budgets->exceeded, budgets->breach.at - job->started),
			 "used", if_measured(budgets->exceeded, budgets->breach.used), "by",
			 breaker(job));
}

static json_t *host_report(const struct job *job)
{
	struct utsname system;

	uname(&system);
	return json_pack("{ss so si ss?}", "bursar", BURSAR_VERSION, "kernel",
			 json_text(system.release), "cpus", job->core->cpus, "fd_source",
			 follows_fds(job) ? engine_fd_source(job->core->engine) : NULL);
}

static json_t *usage_report(const struct job *job)
{
	const struct books *books = &job->books;
	const struct tally *levels = books->levels;
	bool fds = follows_fds(job);

	/* clang-format off */
	return json_pack("{sI so sI sI sI s{so so so} s{sI sI} s{sI sI} s{sI}}",
		"wall_ns", books->wall_ns,
		"wall_split", wall_split_report(books),
		"stopped_ns", books->state_ns[STATE_STOPPED],
		"cpu_ns", books->cpu_ns,
		"wait_ns", books->wait_ns,
		"fds", "opened", if_measured(fds, levels[LEVEL_FDS].made),
			"closed", if_measured(fds, books->fds_closed),
			"peak", if_measured(fds, levels[LEVEL_FDS].peak),
		"threads", "created", levels[LEVEL_THREADS].made, "peak", levels[LEVEL_THREADS].peak,
		"procs", "created", levels[LEVEL_PROCS].made, "peak", levels[LEVEL_PROCS].peak,
		"rss", "peak_bytes", books->rss_peak_bytes);
	/* clang-format on */
}

uint64_t job_skipped_fd_events(const struct job *job)
{
	return is_light(job) ? 0
			     : engine_skipped_fd_events(job->core->engine) - job->skipped_fd_events;
}

static uint64_t lost_events(const struct job *job)
{
	uint64_t lost = unjudged_leaks(job);

	for (int kind = 0; kind < LOSS_COUNT; kind++)
		lost += job->books.lost[kind];
	return lost + job_skipped_fd_events(job);
}

json_t *job_report(struct job *job)
{
	if (!job->stopped)
		read_books(job);

	struct judgement judgement = judge_findings(job_findings(job), job->command_exit);

	/* clang-format off */
	json_t *report = json_pack("{si ss sO sI so ss si so so sO so so}",
		"schema", 1,
		"kind", job->setup.kind,
		"name", job->name,
		"started_unix_ns", job->started_unix_ns,
		"host", host_report(job),
		"verdict", verdict_name(judgement.verdict),
		"exit_status", judgement.exit_status,
		"command_exit", if_measured(job->command_exit >= 0, job->command_exit),
		"interrupted", if_measured(job->interrupted, job->interrupted),
		"unmeasured", job->unmeasured,
		"budget", budget_report(job),
		"hang", hang_report(&job->budgets.hang, job->core));

	json_object_update_new(report, usage_report(job));
	json_object_update_new(report, json_pack("{sO? sO sO so sO? so sO sI}",
		"processes", job->processes,
		"leftovers", job->leftover_rows,
		"released", job->released,
		"leaks", leaks_json(job->leaks),
		"starvation", job->starvation,
		"timeline", is_light(job) ? json_null() :
			timeline_report(&job->timeline, &job->books, follows_fds(job)),
		"spans", job->spans,
		"lost_events", lost_events(job)));
	/* clang-format on */
	if (job->soak.list.count)
		json_object_set_new(report, "soak",
				    scenarios_json(job->soak.list.items, job->soak.list.count));
	return report;
}

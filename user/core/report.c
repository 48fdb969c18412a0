/* Fills a job's report from its books. */
#include <string.h>

#include "core/internal.h"
#include "core/starvation.h"
#include "kernel/counters.h"

static size_t unjudged_leaks(const struct job *job)
{
	const struct leaks *leaks = job->report->leaks ?: job->holdings.leaks;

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
	if (lost[LOST_ANSWERS])
		job_unmeasured(job, options->leaks,
			       "the kernel did not answer in time what some processes hold");
	if (lost[LOST_DETAILS])
		job_unmeasured(job, options->release.list.count,
			       "some execs and rows of finished processes were dropped");
	if (job->memory.footprint.unreadable && !job->budgets.exceeded)
		job_unmeasured(job, true,
			       "RSS passed --max-rss, but confirming that by PSS needs "
			       "CAP_SYS_PTRACE, or the command's own user");
}

/* With its root gone, what an attached tree has started since is as a command's leftovers. */
static void gather_leaks(struct job *job)
{
	const struct options *options = job->setup.options;
	uint32_t root = job->root ? proc_by_pid(job->core->engine, job->root).serial : 0;

	if (job->root && (!root || root != job->root_serial) && !job->killing.account)
		leftovers_blame(job);
	if (!job->command && !job->killing.account && options->leaks & ~LEAK_PROCS &&
	    job->books.levels[LEVEL_PROCS].live)
		job_unmeasured(
			job, false,
			"leaks are judged as a process exits, and some still run; for those, "
			"use 'bursar baseline' and 'bursar check'");
	execs_judge_patterns(job);
	job->report->leaks = take(job->holdings.leaks);
}

static void gather_shm(struct job *job, const struct books *books)
{
	/* What an attached tree has made is in use for as long as it runs. */
	if (!job->command && books->levels[LEVEL_PROCS].live)
		job->holdings.leaks->kinds &= ~LEAK_SHM;
	leftovers_add_shm(job, &job->holdings);
}

static void read_books(struct job *job)
{
	struct engine *engine = job->core->engine;
	int64_t steal = job->steal_ns < 0 ? -1 : steal_so_far();
	struct diagnosis *diagnosis = job->report->diagnosis;
	const struct books *end = &job->at_command_end;

	members_count(engine, job->account);
	if (is_light(job))
		job->books = account_books(engine, job->account);
	else
		rows_report(&job->rows, job->report, &job->books);
	/* Waiting for leftovers to settle is bursar's time, not the command's. */
	if (end->now && leftovers_policy(job) != LEFTOVERS_WAIT &&
	    job->budgets.breach.at < end->now) {
		job->books.wall_ns = end->wall_ns;
		memcpy(job->books.state_ns, end->state_ns, sizeof(end->state_ns));
	}
	/* A stop from the breach on is ours, for reading stacks. */
	if (job->dumping.froze && job->idle.measured) {
		uint64_t *state = job->books.state_ns;
		uint64_t own = MIN(state[STATE_STOPPED], job->dumping.stopped_before_ns);

		state[STATE_ASLEEP] += state[STATE_STOPPED] - own;
		state[STATE_STOPPED] = own;
	}
	starvation_free(take(diagnosis->starvation));
	if (!is_light(job) || job->books.wait_ns >= MILLISECOND)
		diagnosis->starvation = starvation_report(engine, job->account, job->books.wait_ns,
							  outside_viewer(job),
							  steal < 0 ? -1 : steal - job->steal_ns);
	shortage_report(job);
	note_losses(job);
}

void report_gather(struct job *job)
{
	struct books books = account_books(job->core->engine, job->account);

	writes_judge(job);
	memory_judge_last(job);
	budgets_step(job, &books);
	/* Before the losses are read, to which this can add. */
	if (job->holdings.leaks)
		gather_shm(job, &books);
	read_books(job);
	if (job->holdings.leaks)
		gather_leaks(job);
}

void job_add_span(struct job *job, struct span_record *span, bool listed)
{
	if (listed) {
		*vec_push(&job->report->spans) = *span;
	} else {
		job->report->omitted_spans[span->verdict != VERDICT_OK]++;
		span_record_free(span);
	}
}

size_t job_span_count(const struct job *job)
{
	return job->report->spans.count;
}

struct span_record *job_span_at(struct job *job, size_t index)
{
	return &job->report->spans.items[index];
}

void job_add_known(struct job *job, struct known *known)
{
	report_add_known(job->report, known);
}

void job_span_leaked(struct job *job, unsigned findings)
{
	job->span_leaks |= findings;
}

void job_span_killed(struct job *job, enum budget budget)
{
	job->span_killed = job->span_killed ?: budget;
}

void job_span_unjudged(struct job *job)
{
	job->span_unjudged = true;
	job_unmeasured(job, false, SPANS_UNJUDGED);
}

void job_set_soak(struct job *job, struct scenarios *scenarios)
{
	job->span_leaks |= scenarios_findings(scenarios) & FOUND_LEAK;
	job->span_unjudged |= scenarios_findings(scenarios) & FOUND_UNMEASURED;
	scenarios_free(&job->report->soak);
	job->report->soak = *scenarios;
	*scenarios = (struct scenarios){};
}

/* A span's kill is the job's breach if the command did not get over it. */
static enum budget exceeded(const struct job *job)
{
	return job->budgets.exceeded ?: job->command_exit > 0 ? job->span_killed : BUDGET_NONE;
}

unsigned job_findings(const struct job *job)
{
	const struct options *options = job->setup.options;
	bool checks = options->leaks || job->report->spans.count || options_kill(options) ||
		      (job->books.lost[LOST_TASKS] && job->killing.account);

	return found_if(job->incomplete, checks ? FOUND_UNMEASURED : FOUND_GAP) |
	       found_if(job->budgets.exceeded,
			options->report_only ? FOUND_BREACH : FOUND_OVER_BUDGET) |
	       found_if(job->command_exit > 0 && job->span_killed, FOUND_OVER_BUDGET) |
	       found_if(job->command_exit > 0, FOUND_FAILURE) | leaks_findings(job->report->leaks) |
	       job->span_leaks | found_if(job->span_unjudged && options->leaks, FOUND_UNCHECKED);
}

/* Only the first breach is recorded as such, but a job that runs on can pass other limits too. */
static void add_totals(const struct job *job, struct budget_report *budget)
{
	const struct books *books = &job->books;
	uint64_t used[BUDGET_COUNT] = {
		[BUDGET_CPU] = books_budgeted_cpu_ns(books),
		[BUDGET_BLOCKED] = idle_blocked_ns(&job->idle),
		[BUDGET_STALL] = job->idle.progress.longest_ns,
		[BUDGET_WALL] = books->wall_ns,
		[BUDGET_DEADLINE] = books->wall_ns,
		[BUDGET_FDS] = books->levels[LEVEL_FDS].peak,
		[BUDGET_THREADS] = books->levels[LEVEL_THREADS].peak,
		[BUDGET_PROCS] = books->levels[LEVEL_PROCS].peak,
		[BUDGET_RSS] = memory_peak(job),
		[BUDGET_WRITE] = job_status(job).written_bytes,
	};

	for (int it = BUDGET_NONE + 1; it < BUDGET_COUNT && budget->has_breach; it++) {
		uint64_t limit =
			it == BUDGET_RSS && budget->growth ? budget->growth : budget->limit[it];

		if (it == (int)budget->exceeded)
			budget->total[it] = MAX(used[it], budget->used);
		else if (limit && used[it] > limit)
			budget->total[it] = used[it];
	}
}

static void describe_budget(const struct job *job, struct budget_report *budget)
{
	const struct budgets *budgets = &job->budgets;
	const struct breach *breach = &budgets->breach;

	text_free(budget->scale_reason);
	text_free(budget->file.path);
	stack_put(budget->stack);
	*budget = (struct budget_report){ .exceeded = exceeded(job),
					  .by_operator = budgets->by_operator,
					  .report_only = job->setup.options->report_only,
					  .interrupted = budgets->told,
					  .scale = job->scale.factor,
					  .scale_reason = text_copy(job->scale.reason),
					  .growth = job->memory.growth.bytes,
					  .holders = budget->holders,
					  .files_bytes = budgets->files_bytes,
					  .has_breach = budgets->exceeded,
					  .at_ns = breach->at - job->started,
					  .used = breach->used };
	memcpy(budget->limit, budgets->limit, sizeof(budget->limit));
	add_totals(job, budget);
	if (budgets->exceeded == BUDGET_RSS || may_see(job->setup.owner, breach->uid)) {
		budget->file = budgets->file;
		budget->file.path = text_copy(budgets->file.path);
	}
	if (!may_see(job->setup.owner, breach->uid))
		return;
	budget->by = (struct task_name){ .pid = breach->pid, .tid = breach->tid };
	memcpy(budget->by.comm, breach->comm, COMM_SIZE);
	memcpy(budget->by.script, budgets->breach_script, SCRIPT_SIZE);
	budget->stack = stack_hold(budgets->breach_stack);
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

const struct report *job_report_so_far(struct job *job)
{
	struct diagnosis *diagnosis = job->report->diagnosis;

	/* Once it is shared, a worker may be reading it. */
	if (diagnosis->references > 1)
		return job->report;
	if (!job->stopped)
		read_books(job);
	describe_budget(job, &diagnosis->budget);
	if (job->budgets.hang.kind && !job->dumping.give_up) {
		hang_free(&diagnosis->hang);
		diagnosis->hang = job->budgets.hang;
		job->budgets.hang = (struct hang){};
	}
	return job->report;
}

struct report *job_take_report(struct job *job)
{
	struct report *report = job->report;

	job_report_so_far(job);
	report->findings = job_findings(job);
	/* One span meets few of the entries, so its own report would list the rest as gone. */
	if (job->setup.kind != JOB_SPAN)
		report_add_known(report, job->setup.options->known);
	report->command_exit = job->command_exit;
	report->longest_stall_ns = job->idle.measured ? (int64_t)job->idle.progress.longest_ns : -1;
	report->interrupted = job->interrupted;
	report->books = job->books;
	report->cpus = job->core->cpus;
	report->cpu_includes = engine_cpu_includes(job->core->engine);
	report->lost_events = lost_events(job);
	if (job_status(job).flags & ACCOUNT_FDS)
		report->fd_source = engine_fd_source(job->core->engine);
	deaths_report(job, report);
	shortage_name_spans(report);
	timeline_report(&job->timeline, report);
	/* The job may last a while yet, and needs its name. */
	job->report = report_new(report->kind, report->name, report->parts);
	return report;
}

/*
 * Limits, and their breach. The kernel holds running tasks to theirs. Sleep is judged here, and so
 * is the wall clock, in order to take evidence first; the kernel steps in if we are late.
 */
#include <signal.h>
#include <string.h>

#include "core/internal.h"

#define DEADLINE_MARGIN_MAX (30 * SECOND)
#define KERNEL_STEPS_IN_AFTER (20 * MILLISECOND)
#define SAMPLE_LEAD (25 * MILLISECOND) /* more than two ticks */
#define LATELY_MAX (5 * SECOND)
#define BACKSTOP_PAUSE (10 * MILLISECOND)
#define KERNEL_TURNS 4
#define NOTABLE_PERCENT 5
#define NOTABLE_NS ((int64_t)(100 * MILLISECOND)) /* /proc/stat counts in steps of 10 ms */
#define LEVELS_PAUSE (250 * MILLISECOND)
#define CHECK_PAUSE_MIN (200 * MICROSECOND)

static enum budget wall_budget(const struct budgets *budgets)
{
	uint64_t wall = budgets->limit[BUDGET_WALL], deadline = budgets->limit[BUDGET_DEADLINE];

	if (deadline && (!wall || deadline < wall))
		return BUDGET_DEADLINE;
	return wall ? BUDGET_WALL : BUDGET_NONE;
}

static void send_limits(const struct job *job)
{
	const struct budgets *budgets = &job->budgets;
	struct account_limits limits = { .cpu_ns = budgets->limit[BUDGET_CPU],
					 .written_bytes = budgets->limit[BUDGET_WRITE] };
	enum budget wall = budgets->clocks_stopped ? BUDGET_NONE : wall_budget(budgets);

	memcpy(limits.levels, &budgets->limit[BUDGET_FDS], sizeof(limits.levels));
	if (wall) {
		limits.stop_budget = wall;
		limits.stop_at = job->started + budgets->limit[wall] + KERNEL_STEPS_IN_AFTER;
		limits.sample_from =
			budgets->exceeded ? 0 : job->started + budgets->limit[wall] - SAMPLE_LEAD;
	}
	if (!job->stopped)
		account_set_limits(job->core->engine, job->account, &limits);
}

void budgets_rescale(struct job *job)
{
	double scaled = (double)job->setup.options->limit[BUDGET_CPU] * scale_enforced(job);

	job->budgets.limit[BUDGET_CPU] = scaled < 0x1p62 ? (uint64_t)scaled : 1ULL << 62;
	send_limits(job);
}

void budgets_arm(struct job *job)
{
	const struct options *options = job->setup.options;
	uint64_t *limit = job->budgets.limit;

	for (int budget = 0; budget < BUDGET_COUNT; budget++)
		limit[budget] = options->limit[budget];
	limit[BUDGET_DEADLINE] -= MIN(DEADLINE_MARGIN_MAX, limit[BUDGET_DEADLINE] / 4);
	if (limit[BUDGET_CPU] && !is_light(job))
		job->machine = machine_time_read();
	idle_begin(job);
	if (!options->report_only)
		account_set_signal(job->core->engine, job->account,
				   options->grace_ns ? options->signal : SIGKILL,
				   options->grace_ns);
	memory_arm(job);
	job->scale.factor = options->scale ?: 1;
	if (!options->scale && limit[BUDGET_CPU] && job->setup.parent)
		job_detect_scale(job->setup.parent);
	budgets_rescale(job);
}

void budgets_stop_clocks(struct job *job)
{
	job->budgets.clocks_stopped = true;
	send_limits(job);
}

void budgets_lift(struct job *job)
{
	job->budgets.clocks_stopped = true;
	account_lift(job->core->engine, job->account);
	account_lift(job->core->engine, job->tree);
}

/* What the time went on since `lately`. */
static const char *diagnose(const struct job *job, const struct books *now)
{
	struct time_spent spent = time_spent_since(job, now, &job->budgets.lately);
	uint64_t running = spent.running_ns;
	uint64_t waiting =
		now->state_ns[STATE_WAITING] - job->budgets.lately.state_ns[STATE_WAITING];

	if (job->budgets.exceeded < BUDGET_WALL ||
	    2 * (running + waiting + spent.io_ns) < spent.wall_ns)
		return "hang";
	if (2 * memory_loss_ns(&spent) >= spent.wall_ns)
		return "memory";
	if (spent.io_ns > running + waiting)
		return "disk";
	return (int64_t)waiting > (int64_t)running ? "starvation" : "loop";
}

/* Only where this kernel counts such time as the job's, and there was enough of it to matter. */
static void note_foreign_cpu_time(struct job *job)
{
	struct cpu_includes includes = engine_cpu_includes(job->core->engine);
	struct machine_time then = job->machine, now = machine_time_read();
	const struct {
		const char *what;
		int64_t ns;
	} parts[] = {
		{ "in interrupts", includes.interrupts ? now.interrupts - then.interrupts : 0 },
		{ "stolen by the hypervisor", includes.steal ? now.steal - then.steal : 0 },
	};
	int64_t busy = now.busy - then.busy;

	for (size_t i = 0; i < ARRAY_SIZE(parts) && busy > 0; i++)
		if (parts[i].ns >= NOTABLE_NS && 100 * parts[i].ns / busy >= NOTABLE_PERCENT)
			job_unmeasured(
				job, false,
				"this kernel counts time %s as the job's CPU time, and that was "
				"%d%% of the machine's busy time",
				parts[i].what, (int)(100 * parts[i].ns / busy));
}

static void act_on_breach(struct job *job, enum budget budget)
{
	struct budgets *budgets = &job->budgets;

	budgets->exceeded = budget;
	if (budget == BUDGET_RSS)
		memory_name_holders(job);
	if (budget == BUDGET_CPU && job->machine.known)
		note_foreign_cpu_time(job);
	if (budget >= BUDGET_BLOCKED && budget <= BUDGET_DEADLINE) {
		struct books books = account_books(job->core->engine, job->account);

		members_tick(job->core->engine, job->account);
		hang_gather(&budgets->hang, job->core, job->account, job->setup.owner,
			    outside_viewer(job));
		budgets->hang.kind = diagnose(job, &books);
		hang_note_polling(&budgets->hang, &job->idle.polling, job->idle.progress.since);
	}
	send_limits(job);
	dumps_begin(job);
	if (!job->setup.options->report_only)
		kill_begin(job, job->account);
}

void budgets_exceed(struct job *job, enum budget budget, uint64_t used)
{
	if (!account_claim_breach(job->core->engine, job->account, budget))
		return;
	job->budgets.breach = (struct breach){ .at = now_ns(), .used = used };
	act_on_breach(job, budget);
}

/* The kernel claims a breach, takes the stack, and only then stamps it. */
static uint64_t take_over_breach(struct job *job, uint64_t now)
{
	struct account_status status = job_status(job);
	struct budgets *budgets = &job->budgets;

	if (!status.breach.at)
		return now + CHECK_PAUSE_MIN;
	engine_drain(job->core->engine);
	budgets->breach = status.breach;
	copy_script(budgets->breach_script, job->core->engine, status.breach.invocation);
	budgets->breach.used = status.breach.used ?: status.breach.at - job->started;
	budgets->breach_stack = core_stack(job->core, job->setup.owner, status.breach.stack);
	act_on_breach(job, status.exceeded);
	return NEVER;
}

/* For what is used no faster than time passes. */
static uint64_t judge(struct job *job, enum budget budget, uint64_t used, uint64_t now)
{
	uint64_t limit = job->budgets.limit[budget];

	if (limit && used >= limit)
		budgets_exceed(job, budget, used);
	return limit && used < limit ? now + MAX(limit - used, CHECK_PAUSE_MIN) : NEVER;
}

static uint64_t judge_wall(struct job *job, const struct books *books)
{
	enum budget budget = wall_budget(&job->budgets);
	uint64_t limit = job->budgets.limit[budget], lately = limit - MIN(limit / 4, LATELY_MAX);

	if (books->wall_ns < lately)
		return job->started + lately;
	if (books->wall_ns < limit && !job->budgets.lately.now)
		job->budgets.lately = *books;
	return judge(job, budget, books->wall_ns, books->now);
}

static uint64_t judge_clocks(struct job *job, const struct books *now)
{
	/* A command that ended in time is not late because we are. */
	bool ended = job->command_exit >= 0 && leftovers_policy(job) != LEFTOVERS_WAIT;

	if (ended || job->budgets.clocks_stopped)
		return NEVER;
	/* Nor is one whose end we have yet to hear of. */
	if (job->has_members && !now->levels[LEVEL_PROCS].live)
		return NEVER;

	uint64_t wall = judge_wall(job, now);
	uint64_t stall = judge(job, BUDGET_STALL, job->idle.progress.certain_ns, now->now);
	uint64_t blocked = judge(job, BUDGET_BLOCKED, idle_blocked_ns(&job->idle), now->now);

	return MIN(wall, MIN(stall, blocked));
}

/* The scale must be known before the kernel acts on the limit, so we look at half way each time. */
static uint64_t judge_cpu(struct job *job, const struct books *books)
{
	if (!job->budgets.limit[BUDGET_CPU])
		return NEVER;
	members_tick(job->core->engine, job->account);

	uint64_t used = job_status(job).budgeted_cpu_ns;

	if (!is_light(job) && used >= job->budgets.limit[BUDGET_CPU] / 4)
		scale_detect(job);

	uint64_t limit = job->budgets.limit[BUDGET_CPU];

	/*
	 * The switch to us may have booked the last of the budget, or the scale has only now become
	 * known. The kernel will take the stack when the member runs again, so it gets a few ticks
	 * for that. A span of threads may be ending now.
	 */
	if (used > limit &&
	    (job->budgets.left_to_kernel < KERNEL_TURNS || used < limit + BACKSTOP_PAUSE) &&
	    job->has_members && books->state >= STATE_WAITING) {
		job->budgets.left_to_kernel++;
		return books->now + BACKSTOP_PAUSE;
	}
	if (used > limit) {
		budgets_exceed(job, BUDGET_CPU, used);
		return NEVER;
	}
	return books->now + MAX((limit - used) / (2UL * job->core->cpus), BACKSTOP_PAUSE);
}

static bool is_over_level(struct job *job, const struct books *books, int kind, uint64_t *used)
{
	uint64_t limit = job->budgets.limit[BUDGET_FDS + kind];

	/* The peak leaves out threads that have been joined but have yet to finish exiting. */
	*used = MIN(books->levels[kind].live, books->levels[kind].peak);
	if (limit && *used > limit && kind == LEVEL_FDS) {
		int open = ask_open_fds(job->core->engine, job->account);

		*used = MAX(open, 0);
	}
	return limit && *used > limit;
}

/*
 * No hook judges what is adopted or found by a scan. Otherwise a hook may be about to, and it has
 * the stack, so we act only when we find the job over its limit a second time.
 */
static uint64_t judge_levels(struct job *job, const struct books *books)
{
	bool act = job->budgets.judge_levels;
	uint64_t used, due = NEVER;

	job->budgets.judge_levels = false;
	for (int kind = 0; kind < LEVEL_COUNT; kind++) {
		if (job->budgets.limit[BUDGET_FDS + kind])
			due = books->now + LEVELS_PAUSE;
		if (!is_over_level(job, books, kind, &used))
			continue;
		if (act)
			budgets_exceed(job, BUDGET_FDS + kind, used);
		job->budgets.judge_levels = true;
	}
	return job->budgets.judge_levels ? books->now + BACKSTOP_PAUSE : due;
}

/* An attach signals only for a breach, so it ends by detaching. */
static void end_if_out_of_room(struct job *job, const struct books *books)
{
	bool kills = options_kill(job->setup.options);
	bool by_kill = job_status(job).flags & ACCOUNT_KILL_ON_OVERFLOW;

	if (!(books->lost[LOST_TASKS] && (kills || by_kill)) &&
	    !(books->lost[LOST_FDS] && kills && job->budgets.limit[BUDGET_FDS]))
		return;
	job_unmeasured(job, true,
		       "the %s was ended, because its budgets cannot hold for what bursar has no "
		       "room to follow; raise --capacity",
		       by_kill ? "job" : "attach");
	if (by_kill)
		kill_begin(job, job->account);
	else if (!job_status(job).exceeded)
		job->killing.over = true;
}

uint64_t budgets_step(struct job *job, const struct books *books)
{
	bool counting = !job->budgets.clocks_stopped && !job->killing.account;
	uint64_t idle = counting ? idle_step(job, books) : NEVER, due = NEVER;

	end_if_out_of_room(job, books);
	if (!job_status(job).exceeded) {
		uint64_t cpu = judge_cpu(job, books);
		uint64_t clocks = job->killing.account ? NEVER : judge_clocks(job, books);
		uint64_t levels = judge_levels(job, books);
		uint64_t writes = writes_step(job, books->now);

		due = MIN(MIN(cpu, levels), MIN(clocks, writes));
	}

	/* After a breach that is only reported, it goes on in order to find the peak. */
	uint64_t memory = job->killing.account ? NEVER : memory_step(job, books->now);

	idle = MIN(idle, memory);
	if (job->budgets.exceeded)
		return idle;
	return job_status(job).exceeded ? take_over_breach(job, books->now) : MIN(due, idle);
}

/* A job's life. All that it does happens in step(), which looks at the books and acts on them. */
#include <string.h>

#include "base/error.h"
#include "core/internal.h"
#include "core/starvation.h"

#define LAST_SWITCH_TIMEOUT (2 * SECOND)

/* A toolchain opens files from ever new stacks, the dearest kind. A job above may want them. */
static void spare_stacks(struct job *job, uint64_t exe)
{
	const char *path = catalog_file_path(job->core->engine, exe);

	if (!job->command || !job->holdings.leaks)
		return;
	for (const struct job *above = job; above; above = above->setup.parent) {
		const struct leaks *leaks = above->holdings.leaks;

		if (leaks ? leaks_cover(leaks, &(struct resource){ .exe = path })
			  : above->setup.options->leaks)
			return;
	}
	account_skip_stacks(job->core->engine, job->tree, exe);
}

static void on_event(void *context, const struct event_head *event)
{
	const struct proc *proc = &((const struct proc_event *)event)->proc;
	struct job *job = context;

	if (job->stopped)
		return;
	switch (event->type) {
	case EVENT_EXEC:
		execs_note(job, proc);
		if (may_see(job->setup.owner, proc->uid))
			idle_note_exec(&job->idle, proc->comm);
		spare_stacks(job, proc->exe);
		break;
	case EVENT_FINISHED:
		if (is_light(job))
			break;
		rows_add_finished(&job->rows, proc);
		deaths_note(job, proc);
		break;
	case EVENT_WRITTEN_FILE:
		writes_note_file(job, (const struct file_event *)event);
		break;
	case EVENT_OOM_KILL:
		shortage_note_oom(job, proc);
		break;
	case EVENT_ZOMBIE:
	case EVENT_FD:
	case EVENT_THREAD:
	case EVENT_MAPPING:
		if (job->holdings.leaks &&
		    (event->type != EVENT_ZOMBIE || proc->ppid == (uint32_t)job->command))
			holdings_add_event(&job->holdings, event);
		break;
	default:
		job->entered |= event->type == EVENT_ENTERED && event->account == job->account;
		job_nudge(job);
	}
}

static bool has_nothing_to_do(const struct job *job, const struct books *books)
{
	if (job->killing.account && !job->killing.over)
		return false;
	if (job->command)
		return job->killing.gave_up || job->leftovers.stage == LEFTOVERS_DEALT_WITH;
	if (job->killing.over)
		return true;
	return job->has_members && !books->levels[LEVEL_PROCS].live;
}

/* A process is reaped a little before its last switch, which makes its CPU time final. */
static bool awaits_last_switch(struct job *job, uint64_t now)
{
	struct engine *engine = job->core->engine;

	for_each_proc_in(proc, engine, job->account)
		if ((proc->flags & (PROC_ENDED | PROC_FINISHED)) == PROC_ENDED &&
		    proc->ended <= job->quiet_since)
			return now - job->quiet_since < LAST_SWITCH_TIMEOUT;
	return false;
}

/* The answer brings another step. */
static bool awaits_scale(struct job *job)
{
	if (!job->budgets.limit[BUDGET_CPU] || job->budgets.exceeded)
		return false;
	scale_detect(job);
	return job_awaiting_scale(job);
}

static void tell_of_breach(struct job *job)
{
	if (!job->setup.breached || !job->budgets.exceeded || job->budgets.told ||
	    job->dumping.give_up)
		return;
	job->budgets.told = true;
	job->setup.breached(job->setup.context, job);
}

static void at_latest(uint64_t *due, uint64_t time)
{
	*due = MIN(*due, time);
}

static void step(evutil_socket_t fd, short what, void *context)
{
	struct job *job = context;
	struct engine *engine = job->core->engine;

	(void)fd, (void)what;
	engine_drain(engine);
	if (job->entered) {
		job->entered = false;
		job->budgets.judge_levels = true;
		members_adopt(engine, job->account, ADOPT_CGROUPS, 0, 0);
	}
	execs_step(job);

	struct books books = account_books(engine, job->account);
	uint64_t due = budgets_step(job, &books);

	if (job->command_exit >= 0)
		at_latest(&due, leftovers_step(job, &books));
	if (job->dumping.give_up)
		at_latest(&due, dumps_step(job));
	tell_of_breach(job);
	if (job->killing.account)
		at_latest(&due, kill_step(job));
	at_latest(&due, shortage_step(job, &books));
	if (!is_light(job) && !job->budgets.clocks_stopped)
		at_latest(&due, timeline_step(&job->timeline, &books));

	bool over = has_nothing_to_do(job, &books);

	job->quiet_since = over ? job->quiet_since ?: books.now : 0;
	if (over && awaits_last_switch(job, books.now)) {
		at_latest(&due, books.now + 20 * MICROSECOND + (books.now - job->quiet_since) / 2);
	} else if (over && job->holdings.leaks && !engine_drain_spill(engine, job->quiet_since)) {
		due = books.now;
	} else if (over && awaits_scale(job)) {
		due = NEVER;
	} else if (over) {
		job_stop(job);
		if (job->setup.done)
			job->setup.done(job->setup.context, job);
		return;
	}
	if (due != NEVER)
		timer_set_at(job->step, due);
}

const char *job_kind_name(enum job_kind kind)
{
	static const char *const names[] = {
		[JOB_RUN] = "run",	   [JOB_ATTACH] = "attach", [JOB_SPAN] = "span",
		[JOB_SIDECAR] = "sidecar", [JOB_POLICY] = "policy",
	};

	return names[kind];
}

static uint32_t flags_for(const struct core *core, const struct job_setup *setup)
{
	const struct options *options = setup->options;
	uint32_t flags = 0;

	if (options->limit[BUDGET_FDS] || options->leaks & (LEAK_FDS | LEAK_MAPS))
		flags |= ACCOUNT_FDS;
	if (options->limit[BUDGET_RSS])
		flags |= ACCOUNT_MEMORY;
	if (options->limit[BUDGET_WRITE])
		flags |= ACCOUNT_WRITES;
	if (options->leaks)
		flags |= ACCOUNT_ORIGINS | ACCOUNT_STACKS | (options->leaks & LEAK_SHM);
	if (options_kill(options) && (setup->style == JOB_LIGHT || setup->kind != JOB_ATTACH))
		flags |= ACCOUNT_KILL_ON_OVERFLOW;
	if (setup->style == JOB_LIGHT)
		return flags;
	if (!options->cpu_only && engine_fd_source(core->engine))
		flags |= ACCOUNT_FDS;
	if (options->all_arguments)
		flags |= ACCOUNT_ALL_ARGUMENTS;
	return flags | options->leaks | ACCOUNT_EXECS |
	       (options->release.list.count ? ACCOUNT_EXECS_AT_ONCE : 0);
}

int job_start(struct core *core, const struct job_setup *setup, struct job **result)
{
	auto_free struct job *job = must(calloc(1, sizeof(*job)));
	struct account_setup account = {
		.parent = setup->parent ? setup->parent->tree : 0,
		.flags = flags_for(core, setup),
		.takes_evidence = engine_takes_evidence(setup->options),
		.owner = setup->signals_all ? ANY_OWNER : setup->owner,
		.adopts = setup->parent && setup->style != JOB_LIGHT,
		.listener = on_event,
		.context = job,
	};

	job->core = core;
	job->setup = *setup;
	job->steal_ns = is_light(job) ? -1 : steal_so_far();
	if (!is_light(job))
		job->skipped_fd_events = engine_skipped_fd_events(core->engine);

	int slot = account_open(core->engine, &account);

	if (slot < 0)
		return slot;

	struct books books = account_books(core->engine, slot);

	job->account = job->tree = slot;
	job->step = must(evtimer_new(core->base, step, job));
	job->started = books.now - books.wall_ns;
	job->command_exit = -1;
	job->report = report_new(job_kind_name(setup->kind), setup->name,
				 is_light(job) ? PARTS_LIGHT : PARTS_WHOLE);
	job->report->started_unix_ns = clock_ns(CLOCK_REALTIME);
	job->setup.name = job->report->name;
	if (!is_light(job) && setup->options->leaks)
		job->holdings = holdings_new(core, setup->owner, setup->options);
	if (!is_light(job))
		rows_begin(&job->rows, core->engine, slot, setup->owner,
			   setup->options->all_arguments);
	core->jobs[slot] = job;
	if (setup->parent)
		LIST_INSERT_HEAD(&setup->parent->children, job, sibling);
	budgets_arm(job);
	shortage_begin(job);
	if (!is_light(job) || options_have_budget(setup->options))
		job_nudge(job);
	*result = take(job);
	return 0;
}

/* Jobs below it pass to its parent, as its members do. */
static void disown(struct job *job)
{
	struct job *child;

	while ((child = LIST_FIRST(&job->children))) {
		LIST_REMOVE(child, sibling);
		child->setup.parent = job->setup.parent;
		if (job->setup.parent)
			LIST_INSERT_HEAD(&job->setup.parent->children, child, sibling);
	}
	if (job->setup.parent)
		LIST_REMOVE(job, sibling);
}

void job_free(struct job *job)
{
	if (!job)
		return;

	struct core *core = job->core;

	dumps_end(job);
	job->stopped = true;
	scale_end(job);
	core->jobs[job->account] = core->jobs[job->tree] = nullptr;
	disown(job);
	if (job->tree != job->account)
		account_close(core->engine, job->tree);
	account_close(core->engine, job->account);
	event_free(job->step);
	stack_put(job->budgets.breach_stack);
	text_free(job->budgets.file.path);
	hang_free(&job->budgets.hang);
	footprint_free(&job->memory.footprint);
	execs_free(&job->execs);
	free(job->scale.reason);
	idle_free(&job->idle);
	vec_free(&job->leftovers.list);
	rows_free(&job->rows);
	deaths_free(&job->deaths);
	timeline_free(&job->timeline);
	leaks_put_later(job->setup.owner, job->holdings.leaks);
	leaks_put_later(job->setup.owner, take(job->report->leaks));
	report_free(job->report);
	free(job);
}

static int took(struct job *job, int tasks)
{
	if (tasks < 0)
		return tasks;

	struct tally procs = account_books(job->core->engine, job->account).levels[LEVEL_PROCS];

	job->rows.adopted = MAX(job->rows.adopted, procs.live - MIN(procs.live, procs.made));
	job->has_members |= tasks > 0;
	job->budgets.judge_levels = true;
	job_nudge(job);
	return 0;
}

void job_took_members(struct job *job)
{
	took(job, 1);
}

static int took_process(struct job *job, pid_t pid, int tasks)
{
	if (tasks)
		return took(job, tasks);
	if (proc_by_pid(job->core->engine, pid).serial)
		return fail(EBUSY, "process %d belongs to another account", pid);
	if (job_books(job).lost[LOST_TASKS])
		return fail(ENOSPC, "there is no room to follow process %d; raise --capacity", pid);
	return fail(ESRCH, "there is no process %d", pid);
}

/* What merely works in a followed cgroup is no leftover of the command's. */
static int open_tree(struct job *job)
{
	struct account_setup setup = { .parent = job->account, .owner = job->setup.owner };
	int slot = account_open(job->core->engine, &setup);

	if (slot < 0)
		return slot;
	job->tree = slot;
	job->core->jobs[slot] = job;
	return 0;
}

int job_take_command(struct job *job, pid_t pid)
{
	int error = job->setup.options->also_cgroups.list.count ? open_tree(job) : 0;

	if (!error)
		error = took_process(job, pid,
				     members_adopt(job->core->engine, job->tree, ADOPT_PROCESS, pid,
						   ADOPT_COMMAND));
	if (!error)
		job->command = pid;
	job->output = job_output_of(pid);
	job_discount_own_delay(job, job->started);
	return error;
}

int job_take_tree(struct job *job, pid_t pid, bool spare_root)
{
	struct engine *engine = job->core->engine;
	int error = target_check_pid(job, pid, spare_root);

	if (!error)
		error = took_process(job, pid,
				     members_adopt(engine, job->account, ADOPT_TREE, pid,
						   spare_root ? ADOPT_SPARE_ROOT : 0));
	if (!error) {
		job->root = pid;
		job->root_serial = proc_by_pid(engine, pid).serial;
	}
	return error;
}

int job_take_cgroup(struct job *job, const char *path)
{
	return target_check_cgroup(job, path)
		       ?: took(job, account_follow_cgroup(job->core->engine, job->account, path));
}

void job_take_thread(struct job *job, const struct thread *thread)
{
	thread_move(job->core->engine, thread, job->tree);
}

void job_command_ended(struct job *job, int status)
{
	job->command_exit = status;
	job->at_command_end = account_books(job->core->engine, job->account);
	job_nudge(job);
}

void job_interrupted(struct job *job, int signal)
{
	job->interrupted = signal;
	job_nudge(job);
}

void job_abort(struct job *job)
{
	if (!job->stopped)
		kill_begin(job, job->account);
}

void job_unguarded(struct job *job)
{
	job_unmeasured(job, true, "bursar's guardian process was killed, so the tree was ended");
	job_abort(job);
}

void job_stop(struct job *job)
{
	if (job->stopped)
		return;
	engine_drain_all(job->core->engine, job->holdings.leaks ? job->quiet_since ?: now_ns() : 0);
	if (job->dumping.give_up)
		job_unmeasured(job, false, "it ended before its runtimes' stacks had been read");
	report_gather(job);
	dumps_end(job);
	budgets_lift(job);
	event_del(job->step);
	job->stopped = true;
	scale_end(job);
}

void job_unmeasured(struct job *job, bool fatal, const char *format, ...)
{
	va_list args;

	va_start(args, format);

	auto_free char *text = format_list(format, args);

	va_end(args);
	job->incomplete |= fatal;
	if (job->report->diagnosis->references == 1)
		sentences_add(&job->report->diagnosis->unmeasured, text);
}

uid_t outside_viewer(const struct job *job)
{
	const struct job *above = job;

	while (!above->setup.confined && above->setup.parent)
		above = above->setup.parent;
	return above->setup.confined ? NO_VIEWER : job->setup.owner;
}

uint32_t job_account(const struct job *job)
{
	return job->account;
}

uint64_t job_started(const struct job *job)
{
	return job->started;
}

struct books job_books(const struct job *job)
{
	return job->stopped ? job->books : account_books(job->core->engine, job->account);
}

const struct job_setup *job_setup_of(const struct job *job)
{
	return &job->setup;
}

enum budget job_exceeded(const struct job *job)
{
	return job->stopped ? job->budgets.exceeded : job_status(job).exceeded;
}

bool job_is_killing(const struct job *job)
{
	return !job->stopped && (job->killing.account || job_status(job).kill_at);
}

struct job *job_of(const struct core *core, uint32_t account)
{
	while (account && !core->jobs[account])
		account = account_status(core->engine, account).parent;
	return core->jobs[account];
}

/* Members that outlive the command: given time to finish, then blamed, killed or let be. */
#include "base/text.h"
#include "core/internal.h"
#include "judge/known.h"

#define LISTED_MAX 1000
#define EXAMINED_MAX 20

enum leftovers leftovers_policy(const struct job *job)
{
	const struct options *options = job->setup.options;

	if (options->leftovers)
		return options->leftovers;
	return options_kill_leftovers(options) && !is_light(job) ? LEFTOVERS_KILL : LEFTOVERS_KEEP;
}

static bool any_left(const struct job *job)
{
	return account_status(job->core->engine, job->tree).procs.live;
}

static void list(struct job *job, const struct proc *proc, const char *action)
{
	bool visible = may_see(job->setup.owner, proc->uid);

	if (job->report->leftovers.count >= LISTED_MAX)
		return;

	struct process_note *row = vec_push(&job->report->leftovers);

	row->text = action;
	if (visible)
		row->name = member_name(job->core->engine, proc);
	if (visible && proc_is_alive(proc) && job->report->leftovers.count <= EXAMINED_MAX)
		list_held((pid_t)proc->pid, &job->output, &row->holds);
}

static void first_look(struct job *job, const struct books *books)
{
	struct leftovers_state *state = &job->leftovers;
	struct engine *engine = job->core->engine;

	if (leftovers_policy(job) != LEFTOVERS_WAIT)
		budgets_stop_clocks(job);
	for_each_proc_in(proc, engine, job->tree)
		if (proc_is_alive(proc) && !execs_release(job, proc) &&
		    state->list.count < LISTED_MAX)
			vec_push(&state->list)->seen = *proc;
	state->settle = settle_begin(job->setup.options->settle_ns, books->now,
				     books->state_ns[STATE_WAITING]);
	state->settle.clean_needed = 1;
	state->stage = LEFTOVERS_SETTLING;
}

struct blame {
	struct job *job;
	struct holdings *holdings;
};

/* The guardian is about to reap the others. */
static void add_if_neglected(void *context, const struct event_head *event)
{
	const struct blame *blame = context;
	struct engine *engine = blame->job->core->engine;
	const struct proc *zombie = &((const struct proc_event *)event)->proc;
	struct proc parent = proc_by_pid(engine, (pid_t)zombie->ppid);

	if (proc_is_member(engine, &parent, blame->job->tree))
		holdings_add_event(blame->holdings, event);
}

static void add_leftovers(struct job *job, struct holdings *holdings)
{
	struct engine *engine = job->core->engine;

	for_each_proc_in(proc, engine, job->tree)
		if (proc_is_alive(proc) && proc->origin.made_in)
			holdings_add_proc(holdings, proc, false);
	ask_zombies(engine, job->tree, add_if_neglected, &(struct blame){ job, holdings });
}

void leftovers_blame(struct job *job)
{
	if (job->holdings.leaks && job->setup.options->leaks & LEAK_PROCS && any_left(job))
		add_leftovers(job, &job->holdings);
}

/* What a process made before --release let it go stays with it. */
static void add_unless_released(void *context, const struct event_head *event)
{
	const struct blame *blame = context;

	vec_foreach(released, &blame->job->report->released)
		if ((uint32_t)released->name.pid == ((const struct held_event *)event)->pid)
			return;
	holdings_add_event(blame->holdings, event);
}

void leftovers_add_shm(struct job *job, struct holdings *holdings)
{
	holdings->at_end = true;
	if (holdings->leaks->kinds & LEAK_SHM)
		ask_shm(job->core->engine, job->account, job_status(job).serial,
			add_unless_released, &(struct blame){ job, holdings });
}

/* Those are known to stay, so there is no point in waiting for them. */
static bool are_all_known(struct job *job)
{
	const struct options *options = job->setup.options;

	if (!options->known || !options->known->quick_for_leftovers ||
	    !(options->leaks & LEAK_PROCS) ||
	    account_status(job->core->engine, job->tree).procs.live > EXAMINED_MAX)
		return false;

	struct holdings trial = holdings_new(job->core, job->setup.owner, options);

	add_leftovers(job, &trial);
	leftovers_add_shm(job, &trial);

	/* Zombies are not among the live ones, and there may be thousands. */
	bool quick = !trial.leaks->pending.count && leaks_count(trial.leaks) <= EXAMINED_MAX;

	if (quick)
		leaks_finish(trial.leaks);

	bool known = quick && leaks_known(trial.leaks) && !leaks_count(trial.leaks) &&
		     !leaks_have_moved(trial.leaks);

	leaks_put(trial.leaks);
	return known;
}

/* Both go by slot. One that ends while they are being listed is listed once. */
static void list_all(struct job *job, bool killed)
{
	struct engine *engine = job->core->engine;
	struct leftovers_state *state = &job->leftovers;
	size_t next = 0;

	for_each_proc_in(proc, engine, job->tree) {
		if (!proc_is_alive(proc) || execs_release(job, proc))
			continue;
		list(job, proc,
		     killed && proc_belongs_to(proc, job->setup.owner) ? "killed" : "kept");
		for (; next < state->list.count && state->list.items[next].seen.slot <= proc->slot;
		     next++)
			state->list.items[next].listed =
				state->list.items[next].seen.serial == proc->serial;
	}
	vec_foreach(first, &state->list) {
		struct proc latest = proc_latest(engine, &first->seen);

		/* It has gone, and its PID may be another's. */
		if (!latest.serial) {
			latest = first->seen;
			latest.flags |= PROC_ENDED;
		}
		if (!first->listed && latest.flags & PROC_ENDED)
			list(job, &latest, job->killing.account ? "killed" : "waited");
	}
}

static void deal_with_them(struct job *job)
{
	bool killed = job->killing.account || leftovers_policy(job) == LEFTOVERS_KILL;

	list_all(job, killed);
	if (!job->killing.account)
		leftovers_blame(job);
	if (killed && any_left(job))
		kill_begin(job, job->tree);
	job->leftovers.stage = LEFTOVERS_DEALT_WITH;
}

uint64_t leftovers_step(struct job *job, const struct books *books)
{
	struct leftovers_state *state = &job->leftovers;
	enum leftovers policy = leftovers_policy(job);

	/* What dies with the command, by a budget, did not outlive it. */
	if (state->stage == LEFTOVERS_UNSEEN && job->killing.account)
		state->stage = LEFTOVERS_DEALT_WITH;
	if (state->stage == LEFTOVERS_DEALT_WITH)
		return NEVER;
	if (state->stage == LEFTOVERS_UNSEEN)
		first_look(job, books);

	bool patient = any_left(job) && !job->killing.account;

	if (patient && policy == LEFTOVERS_WAIT && !job->interrupted)
		return NEVER;
	/* Even what is to be killed may be about to write its last output, or to clean up. */
	if (patient &&
	    (policy == LEFTOVERS_KILL || job->setup.options->leaks & (LEAK_PROCS | LEAK_SHM)) &&
	    settle_sample(&state->settle, are_all_known(job), books->now,
			  books->state_ns[STATE_WAITING]) == SETTLE_AGAIN)
		return books->now + state->settle.pause_ns;
	deal_with_them(job);
	return NEVER;
}

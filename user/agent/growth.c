#include "agent/growth.h"

#include <search.h>

#include "base/clock.h"
#include "core/holdings.h"

struct warm_baseline {
	uint32_t serial; /* of its process */
	uint32_t epoch;
	uint64_t exe;
	uint64_t at; /* 0 while the process warms up */
	uint64_t cold_ns;
	struct mapping_baseline mappings;
};

struct growth_pass {
	struct growth_check *growth;
	struct holdings holdings;
	void *seen;		       /* the baselines of the processes that are still there */
	struct warm_baseline *current; /* that of the process being asked about */
	uint64_t now, made_before;
};

static int by_serial(const void *a, const void *b)
{
	return ORDER(((const struct warm_baseline *)a)->serial,
		     ((const struct warm_baseline *)b)->serial);
}

static void warm_baseline_free(void *pointer)
{
	struct warm_baseline *baseline = pointer;

	mapping_baseline_free(&baseline->mappings);
	free(baseline);
}

static struct warm_baseline *find(void *const *tree, const struct proc *proc)
{
	void **found = tfind(&(struct warm_baseline){ .serial = proc->serial }, tree, by_serial);

	return found ? *found : NULL;
}

static void note_held(void *context, const struct event_head *head)
{
	const struct held_event *event = (const void *)head;
	struct growth_pass *pass = context;

	if (held_is_new(&pass->current->mappings, event) && event->origin.time <= pass->made_before)
		holdings_add_event(&pass->holdings, head);
}

static void note_zombie(void *context, const struct event_head *head)
{
	const struct proc *proc = &((const struct proc_event *)head)->proc;
	struct growth_pass *pass = context;

	if (proc->ended > pass->growth->warm_ns && proc->ended <= pass->made_before)
		holdings_add_event(&pass->holdings, head);
}

/* Moves it over from the last pass. After an exec the process warms up again. */
static struct warm_baseline *carry_over(struct growth_pass *pass, const struct proc *proc)
{
	struct growth_check *growth = pass->growth;
	struct warm_baseline *baseline = find(&growth->baselines, proc);
	uint64_t cold_ns =
		proc->origin.time > growth->began_ns ? proc->origin.time : growth->began_ns;

	if (baseline)
		tdelete(baseline, &growth->baselines, by_serial);
	if (baseline && baseline->exe != proc->exe) {
		warm_baseline_free(take(baseline));
		cold_ns = pass->now;
	}
	if (!baseline) {
		baseline = must(malloc(sizeof(*baseline)));
		*baseline = (struct warm_baseline){ proc->serial, .exe = proc->exe,
						    .cold_ns = cold_ns };
	}
	must(tsearch(baseline, &pass->seen, by_serial));
	return baseline;
}

static bool is_growth(const struct growth_pass *pass, const struct origin *origin, uint64_t since)
{
	return since && origin->made_in && origin->time > since &&
	       origin->time <= pass->made_before;
}

static struct warm_baseline *visit_process(struct growth_pass *pass, const struct thread *thread)
{
	struct engine *engine = pass->holdings.core->engine;
	const struct proc *proc = proc_of(engine, thread);
	struct warm_baseline *baseline = pass->current = carry_over(pass, proc);

	if (baseline->at) {
		ask_holdings(engine, thread, baseline->epoch, note_held, pass);
	} else if (pass->now >= baseline->cold_ns + pass->growth->warm_up_ns) {
		mapping_baseline_free(&baseline->mappings);
		baseline->epoch =
			ask_baseline(engine, thread, false, held_note_mapping, &baseline->mappings);
		baseline->at = baseline->epoch ? now_ns() : 0;
		mapping_baseline_close(&baseline->mappings, baseline->at);
	}
	if (is_growth(pass, &proc->origin, pass->growth->warm_ns))
		holdings_add_proc(&pass->holdings, proc, false);
	return baseline;
}

static void visit_thread(struct growth_pass *pass, const struct thread *thread)
{
	const struct proc *proc = proc_of(pass->holdings.core->engine, thread);
	const struct warm_baseline *baseline =
		find(&pass->seen, proc) ?: visit_process(pass, thread);

	if (!(thread->flags & THREAD_KERNEL_MADE) && is_growth(pass, &thread->origin, baseline->at))
		holdings_add_thread(&pass->holdings, thread);
}

struct leaks *growth_scan(struct growth_check *growth, struct core *core, struct job *job)
{
	const struct options *options = job_setup_of(job)->options;
	uint32_t account = job_account(job);
	struct growth_pass pass = {
		.growth = growth,
		.holdings = holdings_new(core, ANY_OWNER, options),
		.now = now_ns(),
	};

	pass.made_before = pass.now > options->settle_ns ? pass.now - options->settle_ns : 0;
	growth->warm_ns = growth->warm_ns ?: pass.now;
	for_each_thread(thread, core->engine)
		if (thread_is_alive(thread) &&
		    account_within(core->engine, thread->account, account))
			visit_thread(&pass, thread);
	if (options->leaks & LEAK_PROCS)
		ask_zombies(core->engine, account, note_zombie, &pass);
	growth_free(growth);
	growth->baselines = pass.seen;
	return pass.holdings.leaks;
}

void growth_free(struct growth_check *growth)
{
	tdestroy(take(growth->baselines), warm_baseline_free);
}

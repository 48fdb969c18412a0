#include "agent/growth.h"

#include <search.h>

#include "base/clock.h"
#include "core/holdings.h"

#define SLICE (2 * MILLISECOND)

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
	struct proc proc;
	struct resume at;
	struct thread thread; /* the last one visited */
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

	return found ? *found : nullptr;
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

static void ask_about_process(struct growth_pass *pass, const struct thread *thread)
{
	if (!thread->task || !ask_holdings_part(pass->holdings.core->engine, thread,
						pass->current->epoch, &pass->at, note_held, pass))
		pass->at = (struct resume){};
}

static struct warm_baseline *visit_process(struct growth_pass *pass, const struct thread *thread)
{
	struct engine *engine = pass->holdings.core->engine;
	const struct proc *proc = &pass->proc;
	struct warm_baseline *baseline = pass->current = carry_over(pass, proc);

	if (baseline->at) {
		ask_about_process(pass, thread);
	} else if (pass->now >= baseline->cold_ns + pass->growth->warm_up_ns) {
		mapping_baseline_free(&baseline->mappings);
		baseline->epoch =
			ask_baseline(engine, thread, false, held_note_mapping, &baseline->mappings);
		baseline->at = baseline->epoch ? now_ns() : 0;
		mapping_baseline_close(&baseline->mappings, baseline->at);
	}
	if (baseline->at)
		tally_watch_note(&pass->growth->tallies, proc->serial, (pid_t)proc->pid,
				 baseline->at);
	if (is_growth(pass, &proc->origin, pass->growth->warm_ns))
		holdings_add_proc(&pass->holdings, proc, false);
	return baseline;
}

static void visit_thread(struct growth_pass *pass, const struct thread *thread)
{
	pass->proc = thread_proc(pass->holdings.core->engine, thread);

	const struct warm_baseline *baseline =
		find(&pass->seen, &pass->proc) ?: visit_process(pass, thread);

	if (!(thread->flags & THREAD_KERNEL_MADE) && is_growth(pass, &thread->origin, baseline->at))
		holdings_add_thread(&pass->holdings, thread);
}

/* Returns false when there is no thread left. */
static bool advance(struct growth_pass *pass, uint32_t account)
{
	struct engine *engine = pass->holdings.core->engine;

	if (has_more(&pass->at)) {
		struct thread any = thread_by_tid(engine, &pass->proc, 0);

		ask_about_process(pass, &any);
		return true;
	}
	if (!thread_advance(engine, account, nullptr, &pass->thread))
		return false;
	if (thread_is_alive(&pass->thread))
		visit_thread(pass, &pass->thread);
	return true;
}

struct leaks *growth_scan(struct growth_check *growth, struct core *core, struct job *job)
{
	const struct options *options = job_setup_of(job)->options;
	uint64_t now = now_ns();

	if (!growth->pass) {
		growth->pass = must(malloc(sizeof(*growth->pass)));
		*growth->pass = (struct growth_pass){
			.growth = growth,
			.holdings = holdings_new(core, ANY_OWNER, options),
			.now = now,
			.made_before = now > options->settle_ns ? now - options->settle_ns : 0,
		};
		growth->warm_ns = growth->warm_ns ?: now;
	}
	while (advance(growth->pass, job_account(job)))
		if (now_ns() > now + SLICE)
			return nullptr;

	auto_free struct growth_pass *pass = take(growth->pass);

	if (options->leaks & LEAK_PROCS)
		ask_zombies(core->engine, job_account(job), note_zombie, pass);
	tally_watch_turn(&growth->tallies, pass->holdings.leaks);
	tdestroy(growth->baselines, warm_baseline_free);
	growth->baselines = pass->seen;
	return pass->holdings.leaks;
}

void growth_free(struct growth_check *growth)
{
	auto_free struct growth_pass *pass = take(growth->pass);

	tdestroy(take(growth->baselines), warm_baseline_free);
	tally_watch_free(&growth->tallies);
	if (!pass)
		return;
	tdestroy(pass->seen, warm_baseline_free);
	leaks_put_later(ANY_OWNER, pass->holdings.leaks);
}

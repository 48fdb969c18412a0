#include "agent/growth.h"

#include <search.h>

#include "base/clock.h"
#include "config/excuse.h"
#include "core/holdings.h"

struct region {
	uint64_t start, inode;
};

struct baseline {
	uint32_t serial; /* of its process */
	uint32_t epoch;
	uint64_t exe;
	uint64_t at; /* 0 while the process warms up */
	uint64_t cold_ns;
	VEC(struct region) regions; /* by address, as the kernel lists them */
};

struct look {
	struct growth_check *growth;
	struct holdings holdings;
	void *seen;		  /* the baselines of the processes that are still there */
	struct baseline *current; /* that of the process being asked about */
	uint64_t now, made_before;
	unsigned kinds;
};

static int by_serial(const void *a, const void *b)
{
	const struct baseline *left = a, *right = b;

	return (left->serial > right->serial) - (left->serial < right->serial);
}

static int by_start(const void *a, const void *b)
{
	const struct region *left = a, *right = b;

	return (left->start > right->start) - (left->start < right->start);
}

static void baseline_free(void *pointer)
{
	struct baseline *baseline = pointer;

	vec_free(&baseline->regions);
	free(baseline);
}

static struct baseline *find(void *const *tree, const struct proc *proc)
{
	void **found = tfind(&(struct baseline){ .serial = proc->serial }, tree, by_serial);

	return found ? *found : NULL;
}

static void note_region(void *context, const struct event_head *head)
{
	const struct held_event *event = (const void *)head;
	struct baseline *baseline = context;

	if (head->type == EVENT_MAPPING)
		*vec_push(&baseline->regions) =
			(struct region){ event->mapping.start, event->inode };
}

static bool had_region(const struct baseline *baseline, const struct held_event *event)
{
	const struct region key = { .start = event->mapping.start }, *found = NULL;

	if (baseline->regions.count)
		found = bsearch(&key, baseline->regions.items, baseline->regions.count, sizeof(key),
				by_start);
	return found && found->inode == event->inode;
}

static void note_held(void *context, const struct event_head *head)
{
	const struct held_event *event = (const void *)head;
	struct look *look = context;
	bool wanted = head->type == EVENT_FD
			      ? look->kinds & LEAK_FDS
			      : look->kinds & LEAK_MAPS && !had_region(look->current, event);

	if (wanted && event->origin.time <= look->made_before)
		holdings_add_event(&look->holdings, head);
}

static void note_zombie(void *context, const struct event_head *head)
{
	const struct proc *proc = &((const struct proc_event *)head)->proc;
	struct look *look = context;

	if (proc->ended > look->growth->warm_ns && proc->ended <= look->made_before)
		holdings_add_event(&look->holdings, head);
}

/* Moves it over from the last look. After an exec the process warms up again. */
static struct baseline *carry_over(struct look *look, const struct proc *proc)
{
	struct growth_check *growth = look->growth;
	struct baseline *baseline = find(&growth->baselines, proc);
	uint64_t cold_ns =
		proc->origin.time > growth->began_ns ? proc->origin.time : growth->began_ns;

	if (baseline)
		tdelete(baseline, &growth->baselines, by_serial);
	if (baseline && baseline->exe != proc->exe) {
		baseline_free(take(baseline));
		cold_ns = look->now;
	}
	if (!baseline) {
		baseline = must(malloc(sizeof(*baseline)));
		*baseline = (struct baseline){ proc->serial, .exe = proc->exe, .cold_ns = cold_ns };
	}
	must(tsearch(baseline, &look->seen, by_serial));
	return baseline;
}

static bool is_growth(const struct look *look, const struct origin *origin, uint64_t since)
{
	return since && origin->made_in && origin->time > since &&
	       origin->time <= look->made_before;
}

static struct baseline *visit_process(struct look *look, const struct thread *thread)
{
	struct engine *engine = look->holdings.core->engine;
	const struct proc *proc = proc_of(engine, thread);
	struct baseline *baseline = look->current = carry_over(look, proc);

	if (baseline->at) {
		ask_holdings(engine, thread, baseline->epoch, note_held, look);
	} else if (look->now >= baseline->cold_ns + look->growth->warm_up_ns) {
		vec_free(&baseline->regions);
		baseline->epoch = ask_baseline(engine, thread, false, note_region, baseline);
		baseline->at = baseline->epoch ? now_ns() : 0;
	}
	if (look->kinds & LEAK_PROCS && is_growth(look, &proc->origin, look->growth->warm_ns))
		holdings_add_proc(&look->holdings, proc, false);
	return baseline;
}

static void visit_thread(struct look *look, const struct thread *thread)
{
	const struct proc *proc = proc_of(look->holdings.core->engine, thread);
	const struct baseline *baseline = find(&look->seen, proc) ?: visit_process(look, thread);

	if (look->kinds & LEAK_THREADS && !(thread->flags & THREAD_KERNEL_MADE) &&
	    is_growth(look, &thread->origin, baseline->at))
		holdings_add_thread(&look->holdings, thread);
}

json_t *growth_scan(struct growth_check *growth, struct core *core, struct job *job)
{
	const struct options *options = job_setup_of(job)->options;
	uint32_t account = job_account(job);
	struct look look = {
		.growth = growth,
		.holdings = { .core = core, .viewer = ANY_OWNER },
		.now = now_ns(),
		.kinds = options->leaks,
	};

	look.made_before = look.now > options->settle_ns ? look.now - options->settle_ns : 0;
	growth->warm_ns = growth->warm_ns ?: look.now;
	for_each_thread(thread, core->engine)
		if (thread_is_alive(thread) &&
		    account_within(core->engine, thread->account, account))
			visit_thread(&look, thread);
	if (look.kinds & LEAK_PROCS)
		ask_zombies(core->engine, account, note_zombie, &look);
	growth_free(growth);
	growth->baselines = look.seen;

	json_t *leaks = holdings_leaks(&look.holdings, look.kinds);

	holdings_free(&look.holdings);
	leaks_excuse(leaks, options);
	return leaks;
}

void growth_free(struct growth_check *growth)
{
	tdestroy(take(growth->baselines), baseline_free);
}

#include "top/machine.h"

#include <string.h>

#include "base/clock.h"
#include "kernel/catalog.h"
#include "kernel/counters.h"

#define FINISHED_MAX 100000 /* in one interval */

/* One record of the kernel's, with what its threads add to it. */
struct sighting {
	struct proc proc;
	int64_t fds;
	bool final;
};

struct sightings {
	VEC(struct sighting) list;
};

static void on_event(void *context, const struct event_head *event)
{
	struct machine *machine = context;

	if (event->type != EVENT_FINISHED)
		return;
	if (machine->finished.count < FINISHED_MAX)
		*vec_push(&machine->finished) = ((const struct proc_event *)event)->proc;
	else
		machine->dropped++;
}

static void add_thread(struct sighting *sighting, const struct thread *thread, int64_t fds,
		       uint64_t now)
{
	sighting->proc.cpu_ns += thread->runtime - thread->runtime_before;
	sighting->proc.wait_ns += thread->wait_ns;
	/* The books have a wait only once it is over, which for the starved is too late. */
	if (thread->state == STATE_WAITING && thread->since < now)
		sighting->proc.wait_ns += now - thread->since;
	if (fds > sighting->fds)
		sighting->fds = fds;
}

/*
 * A thread that finishes passes its sums to its process. Processes are read first, so that one
 * which does so meanwhile is left for the next sample, and is not counted twice.
 */
static void sight_the_living(struct sightings *sightings, struct engine *engine, uint64_t now)
{
	for_each_proc_in(proc, engine, 0) {
		if (proc->flags & PROC_FINISHED)
			continue;

		struct sighting *sighting = vec_push(&sightings->list);

		sighting->proc = *proc;
		for_each_thread_of(thread, engine, proc)
			if (!(thread->flags & THREAD_FINISHED))
				add_thread(sighting, thread,
					   (int64_t)thread_fds(engine, thread).live, now);
	}
}

static int by_serial(const void *left, const void *right)
{
	const struct sighting *a = left, *b = right;

	if (a->proc.serial != b->proc.serial)
		return a->proc.serial < b->proc.serial ? -1 : 1;
	return a->final - b->final;
}

/* A sum that was read a little high stands until the truth has caught up. */
static uint64_t advance(uint64_t *sum, uint64_t reading)
{
	uint64_t gain = (int64_t)(reading - *sum) > 0 ? reading - *sum : 0;

	*sum += gain;
	return gain;
}

static void update(struct process *process, const struct sighting *sighting, struct engine *engine)
{
	const struct proc *proc = &sighting->proc;
	bool renamed = !process->cgroup || process->cgroup_id != proc->cgroup;
	const char *cgroup = renamed ? catalog_cgroup(engine, proc->cgroup) : nullptr;

	process->serial = proc->serial;
	process->pid = proc->pid;
	process->ppid = proc->ppid;
	process->account = proc->account;
	memcpy(process->comm, proc->comm, COMM_SIZE);
	if (cgroup) {
		free(process->cgroup);
		process->cgroup = must(strdup(cgroup));
		process->cgroup_id = proc->cgroup;
	}
	process->presence = sighting->final ? ENDED : PRESENT;
	process->usage = (struct usage){
		.cpu_ns = advance(&process->cpu_ns, proc->cpu_ns),
		.wait_ns = advance(&process->wait_ns, proc->wait_ns),
		.ended = sighting->final,
	};
	process->usage.counters = proc->counters;
	counters_subtract(&process->usage.counters, &process->counters);
	counters_add(&process->counters, &process->usage.counters);
	if (sighting->final)
		return;
	process->usage.fds = sighting->fds;
	process->usage.threads = proc->threads;
	process->usage.rss_bytes = proc->rss_pages * sysconf(_SC_PAGESIZE);
	process->usage.procs = 1;
}

static void carry_unseen(struct processes *next, struct process *process)
{
	if (process->presence != PRESENT) {
		free(process->cgroup);
		return;
	}
	process->presence = MISSING;
	process->usage = (struct usage){};
	*vec_push(&next->list) = *process;
}

/* Both lists are in the order of serials. */
static void merge(struct machine *machine, const struct sightings *sightings)
{
	struct processes old = machine->processes, next = {};
	size_t at = 0;

	vec_foreach(sighting, &sightings->list) {
		uint32_t serial = sighting->proc.serial;

		if (sighting + 1 < sightings->list.items + sightings->list.count &&
		    sighting[1].proc.serial == serial)
			continue;
		while (at < old.list.count && old.list.items[at].serial < serial)
			carry_unseen(&next, &old.list.items[at++]);

		struct process *process = vec_push(&next.list);

		if (at < old.list.count && old.list.items[at].serial == serial)
			*process = old.list.items[at++];
		else
			process->brief = sighting->final;
		update(process, sighting, machine->engine);
	}
	while (at < old.list.count)
		carry_unseen(&next, &old.list.items[at++]);
	vec_free(&old.list);
	machine->processes = next;
}

int machine_sample(struct machine *machine)
{
	struct sightings sightings = {};
	/* This also brings each one's parent, name and cgroup up to date. */
	int error = members_adopt(machine->engine, machine->account, ADOPT_EVERYONE, 0, 0);
	uint64_t now = now_ns();

	if (error < 0)
		return error;
	members_count(machine->engine, 0);
	sight_the_living(&sightings, machine->engine, now);
	engine_drain(machine->engine);
	vec_foreach(proc, &machine->finished)
		*vec_push(&sightings.list) = (struct sighting){ .proc = *proc, .final = true };
	vec_free(&machine->finished);
	if (sightings.list.count)
		qsort(sightings.list.items, sightings.list.count, sizeof(struct sighting),
		      by_serial);
	merge(machine, &sightings);
	vec_free(&sightings.list);

	struct books books = account_books(machine->engine, machine->account);

	machine->lost = machine->dropped + books.lost[LOST_TASKS] + books.lost[LOST_FDS] +
			books.lost[LOST_DETAILS] + books.lost[LOST_SKIPPED];
	machine->counted = books.counted;
	machine->interval_ns = now - machine->now;
	machine->now = now;
	return 0;
}

int machine_open(struct machine *machine, struct engine *engine)
{
	const struct account_setup setup = {
		.flags = ACCOUNT_PLACES | (engine_fd_source(engine) ? ACCOUNT_FDS : 0),
		.owner = ANY_OWNER,
		.listener = on_event,
		.context = machine,
	};
	int account = account_open(engine, &setup);

	if (account < 0)
		return account;
	*machine = (struct machine){ .engine = engine, .account = account, .now = now_ns() };
	account_set_list_floor(engine, account, 0);
	return 0;
}

void machine_close(struct machine *machine)
{
	if (machine->account)
		account_close(machine->engine, machine->account);
	vec_foreach(process, &machine->processes.list)
		free(process->cgroup);
	vec_free(&machine->processes.list);
	vec_free(&machine->finished);
}

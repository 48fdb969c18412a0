#include "agent/tally_watch.h"

#include "base/procfs.h"
#include "base/worker.h"
#include "core/holdings.h"
#include "leaks/tallies.h"

struct tally_round {
	struct tallied_processes processes;
	struct tally_watch *watch; /* nullptr once that has gone */
};

static int by_identity(const void *a, const void *b)
{
	const struct tallied_process *one = a, *other = b;

	return ORDER(one->serial, other->serial) ?: ORDER(one->warm_at, other->warm_at);
}

void tally_watch_note(struct tally_watch *watch, uint32_t serial, pid_t pid, uint64_t warm_at)
{
	struct tallied_process fresh = { serial, warm_at, .pid = pid };
	const struct tallied_process *known = vec_search(&watch->read.list, &fresh, by_identity);

	*vec_push(&watch->noted.list) = known ? *known : fresh;
}

static void read_processes(void *context)
{
	struct tally_round *round = context;

	vec_foreach(process, &round->processes.list) {
		auto_close int dir = procfs_open(process->pid);
		struct tallies now = {};

		if (dir < 0 || tallies_add(&now, dir))
			continue;
		if (!process->readings++)
			process->baseline = process->latest = now;
		process->previous = process->latest;
		process->latest = now;
	}
	vec_sort(&round->processes.list, by_identity);
}

static void keep_readings(void *context)
{
	auto_free struct tally_round *round = context;

	if (!round->watch) {
		vec_free(&round->processes.list);
		return;
	}
	vec_free(&round->watch->read.list);
	round->watch->read = round->processes;
	round->watch->round = nullptr;
}

static bool has_grown(struct gauge_leak gauge)
{
	return gauge.value - gauge.baseline > gauge.tolerance;
}

static void add_growth(const struct tally_watch *watch, enum tally_kind tally, struct leaks *leaks)
{
	struct gauge_leak sum = { .name = tally_classes[tally].name };
	bool any = false;

	vec_foreach(process, &watch->read.list) {
		struct gauge_leak now = tally_growth(tally, &process->baseline, &process->latest);

		any |= process->readings > 0;
		if (has_grown(now) &&
		    has_grown(tally_growth(tally, &process->baseline, &process->previous))) {
			sum.baseline += now.baseline;
			sum.value += now.value;
		}
	}
	if (any)
		leaks_add_gauge(leaks, sum);
}

void tally_watch_turn(struct tally_watch *watch, struct leaks *leaks)
{
	for_each_tally(tally) if (tally_is_checked(tally, leaks->kinds))
		add_growth(watch, tally, leaks);
	if (watch->round) {
		watch->noted.list.count = 0;
		return;
	}
	watch->round = must(malloc(sizeof(*watch->round)));
	*watch->round = (struct tally_round){ watch->noted, watch };
	watch->noted = (struct tallied_processes){};
	work_start(WORK_INSPECT, ANY_OWNER, read_processes, keep_readings, watch->round);
}

void tally_watch_free(struct tally_watch *watch)
{
	if (watch->round)
		take(watch->round)->watch = nullptr;
	vec_free(&watch->read.list);
	vec_free(&watch->noted.list);
}

#include "core/progress.h"

#include <sys/param.h>

#include "base/clock.h"

#define WORK_SHARE 50 /* work makes up for this many times as much sleep */
#define BUSY_SURPLUS (500 * MILLISECOND)
#define WORK_SURPLUS (100 * MILLISECOND)

/* Whether it has used as much as it slept, since the last progress or by `enough` lately. */
static bool outweighs(struct effort *effort, uint64_t used, uint64_t slept, uint64_t enough)
{
	effort->balance_ns += (int64_t)(used - slept);
	effort->surplus_ns = MAX(effort->surplus_ns + (int64_t)(used - slept), 0);
	return used && (effort->balance_ns >= 0 || effort->surplus_ns >= (int64_t)enough);
}

static bool has_computed(struct progress *progress, const struct interval *interval)
{
	bool busy = outweighs(&progress->busy, interval->busy_ns, interval->idle_ns, BUSY_SURPLUS);

	return outweighs(&progress->work, interval->work_ns, interval->idle_ns / WORK_SHARE,
			 WORK_SURPLUS) ||
	       busy;
}

/* The sleep that must have come after that moment. */
static uint64_t idle_after(const struct interval *interval, uint64_t time)
{
	return interval->idle_ns - MIN(interval->idle_ns, time - interval->from);
}

bool progress_update(struct progress *progress, const struct interval *interval,
		     uint64_t unwatched_ns)
{
	progress->idle_ns += interval->idle_ns;
	progress->certain_ns += interval->idle_ns;
	progress->unclear_ns += interval->idle_ns;
	progress->unclear_wakes += interval->busy_ns > 0;

	uint64_t unsure = MIN(progress->idle_ns - progress->certain_ns, unwatched_ns);
	uint64_t evident_at =
		has_computed(progress, interval) ? interval->to : interval->evident_at;
	uint64_t at = MAX(evident_at, interval->transfer_at);
	bool made = at > interval->from;
	uint64_t after = made ? idle_after(interval, at) : 0;

	progress->longest_ns = MAX(progress->longest_ns, progress->certain_ns + unsure - after);
	if (evident_at > interval->from)
		progress->unclear_ns = progress->unclear_wakes = 0;
	if (made) {
		progress->since = at;
		progress->idle_ns = progress->certain_ns = after;
		progress->busy = progress->work = (struct effort){};
	}
	if (interval->busy_ns && !interval->watched)
		progress->certain_ns = 0;
	return made;
}

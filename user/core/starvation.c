#include "core/starvation.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "core/machine_time.h"

int64_t steal_so_far(void)
{
	struct machine_time time = machine_time_read();

	return time.known ? time.steal : -1;
}

/* The kernel's sums move while we read them, so no part may take more than is left. */
static uint64_t share(uint64_t *left, uint64_t ns)
{
	ns = MIN(ns, *left);
	*left -= ns;
	return ns;
}

static int largest_first(const void *a, const void *b)
{
	const struct culprit *left = a, *right = b;

	return (left->ns < right->ns) - (left->ns > right->ns);
}

static void name_culprits(struct starvation *waits, struct engine *engine,
			  const struct account *account, uid_t viewer)
{
	struct culprit culprits[CULPRITS];
	size_t count = 0;

	for (size_t i = 0; waits->other_ns && i < CULPRITS; i++)
		if (account->culprits[i].ns && may_see(viewer, account->culprits[i].uid))
			culprits[count++] = account->culprits[i];
	qsort(culprits, count, sizeof(*culprits), largest_first);
	for (size_t i = 0; waits->other_ns && i < count; i++) {
		struct neighbour *named = vec_push(&waits->culprits);

		named->name.pid = culprits[i].pid;
		memcpy(named->name.comm, culprits[i].comm, COMM_SIZE);
		named->cgroup = text_copy(catalog_cgroup(engine, culprits[i].cgroup));
		named->ns = share(&waits->other_ns, culprits[i].ns);
	}
}

struct starvation *starvation_report(struct engine *engine, uint32_t slot, uint64_t wait_ns,
				     uid_t viewer, int64_t steal_ns)
{
	const struct account copy = account_copy(engine, slot), *account = &copy;
	struct starvation *waits = must(calloc(1, sizeof(*waits)));
	int end = WAIT_BUCKETS;

	waits->throttled_ns = share(&wait_ns, account->throttled_ns);
	waits->other_ns = share(&wait_ns, account->blamed_ns);
	waits->idle_ns = share(&wait_ns, account->idle_ns);
	waits->self_ns = wait_ns;
	waits->throttled_by = text_copy(catalog_cgroup(engine, account->throttled_by));
	waits->steal_ns = steal_ns;
	waits->worst_ns = account->worst_wait_ns;
	name_culprits(waits, engine, account, viewer);
	while (end && !account->waits[end - 1])
		end--;
	for (int i = 0; i < end; i++)
		if (account->waits[i] || waits->histogram.count)
			*vec_push(&waits->histogram) =
				(struct wait_bucket){ 1ULL << (i + 10), account->waits[i] };
	return waits;
}

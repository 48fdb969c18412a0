#include "judge/shortage.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"

#define NOTABLE_NS (100.0 * MILLISECOND)
#define NOTABLE_SHARE 0.2

/* Of the uninterruptible sleep, this much must be known to be for a disk and not for a lock. */
#define EVIDENT_SHARE 0.25
/* A disk explains the waits only if the job used it once in this many. */
#define SLEEPS_PER_USE 16
/* Shares of a disk's traffic: of all others together, and of one that is named. */
#define OTHERS_SHARE 0.6
#define NAMED_SHARE 0.1
/* A disk that answers faster has room for everyone, however much the others ask. */
#define CONTENDED_NS MILLISECOND

void stalls_subtract(struct stalls *stalls, const struct stalls *before)
{
	for (int kind = 0; kind < STALL_COUNT; kind++)
		stalls->ns[kind] -= before->ns[kind];
	stalls->total_ns -= before->total_ns;
	stalls->sleeps -= before->sleeps;
	stalls->quota_ns -= before->quota_ns;
}

bool is_notable_loss(double ns, double wall_ns)
{
	return ns >= NOTABLE_NS && ns >= NOTABLE_SHARE * wall_ns;
}

static uint64_t less(uint64_t whole, uint64_t part)
{
	return whole - MIN(whole, part);
}

/* Threads' times add up to more than the wall time, so each takes its proportion of that. */
static uint64_t proportion(uint64_t ns, uint64_t part, uint64_t whole)
{
	return whole ? (uint64_t)((unsigned __int128)ns * MIN(part, whole) / whole) : 0;
}

static uint64_t all_sleep_ns(const struct stalls *stalls)
{
	return less(stalls->total_ns, stalls->ns[STALL_RECLAIM_CPU]);
}

/* With no reclaim, pages are read again only because someone has dropped them on purpose. */
static uint64_t memory_sleep_ns(const struct time_spent *spent)
{
	const __u64 *ns = spent->stalls.ns;

	return ns[STALL_RECLAIM] + ns[STALL_SWAP_IN] +
	       (spent->under_pressure ? ns[STALL_REREAD] : 0);
}

static uint64_t memory_io_ns(const struct time_spent *spent)
{
	return proportion(spent->io_ns, memory_sleep_ns(spent), all_sleep_ns(&spent->stalls));
}

uint64_t memory_stall_ns(const struct time_spent *spent)
{
	return memory_sleep_ns(spent) + spent->stalls.ns[STALL_RECLAIM_CPU];
}

uint64_t memory_loss_ns(const struct time_spent *spent)
{
	return memory_io_ns(spent) +
	       proportion(spent->running_ns, spent->stalls.ns[STALL_RECLAIM_CPU], spent->cpu_ns);
}

static uint64_t uses_of(const struct disk_use *disk)
{
	return disk->own.requests + disk->file_sleeps;
}

static uint64_t load_of(const struct disk_use *disk)
{
	return traffic_weight(&disk->own) + traffic_weight(&disk->others);
}

/* A volume and the disk below it see the same requests, and only the disk sees all neighbours. */
static const struct disk_use *disk_waited_for(const struct stalls *stalls,
					      const struct disk_evidence *evidence)
{
	const struct disk_use *chosen = nullptr, *end = evidence->disks + ACCOUNT_DISKS;
	uint64_t most = 0;

	for (auto disk = evidence->disks; disk < end; disk++)
		most = MAX(most, uses_of(disk));
	if (!most || most * SLEEPS_PER_USE < stalls->sleeps)
		return nullptr;
	for (auto disk = evidence->disks; disk < end; disk++)
		if (2 * uses_of(disk) >= most && (!chosen || load_of(disk) > load_of(chosen)))
			chosen = disk;
	return chosen;
}

static int largest_first(const void *a, const void *b)
{
	const struct blamed_neighbour *left = a, *right = b;

	return ORDER(right->percent, left->percent);
}

/* Returns DISK_NO_WAIT unless others kept the disk busy. */
static enum disk_cause blame_others(const struct time_spent *spent,
				    struct disk_judgement *judgement)
{
	const struct disk_use *disk = judgement->disk;
	uint64_t named = 0, unnamed_bytes = disk->others.bytes, load = load_of(disk);

	for (auto it = disk->neighbours; it < disk->neighbours + DISK_NEIGHBOURS; it++) {
		named += traffic_weight(&it->traffic);
		unnamed_bytes = less(unnamed_bytes, it->traffic.bytes);
	}

	/* What the job wrote before the hooks were attached is written back with no name on it. */
	uint64_t unnamed = less(traffic_weight(&disk->others), named);

	unnamed -= proportion(unnamed, less(spent->written_bytes, disk->own.bytes), unnamed_bytes);
	if (!load || (double)(named + unnamed) < OTHERS_SHARE * (double)load ||
	    all_sleep_ns(&spent->stalls) < spent->stalls.sleeps * CONTENDED_NS)
		return DISK_NO_WAIT;
	if (named < unnamed)
		return DISK_UNNAMED;
	for (auto it = disk->neighbours; it < disk->neighbours + DISK_NEIGHBOURS; it++)
		if ((double)traffic_weight(&it->traffic) >= NAMED_SHARE * (double)load)
			judgement->blamed[judgement->count++] = (struct blamed_neighbour){
				it, proportion(100, traffic_weight(&it->traffic), load)
			};
	qsort(judgement->blamed, judgement->count, sizeof(*judgement->blamed), largest_first);
	return judgement->count ? DISK_NEIGHBOUR : DISK_UNNAMED;
}

static enum disk_cause find_cause(const struct time_spent *spent, uint64_t evident_ns,
				  struct disk_judgement *judgement)
{
	const struct stalls *stalls = &spent->stalls;

	if (2 * stalls->quota_ns >= evident_ns)
		return DISK_QUOTA;

	enum disk_cause others = judgement->disk ? blame_others(spent, judgement) : DISK_NO_WAIT;
	uint64_t syncs = stalls->ns[STALL_SYNC], writes = stalls->ns[STALL_WRITE_THROTTLE];

	if (others)
		return others;
	if (2 * (syncs + writes) >= evident_ns)
		return syncs >= writes ? DISK_SYNCS : DISK_WRITES;
	/* A job that is short of memory reads more for that reason, also what it has never read. */
	if (is_notable_loss((double)memory_loss_ns(spent), (double)spent->wall_ns))
		return DISK_NO_WAIT;
	return judgement->disk ? DISK_OWN : DISK_NO_WAIT;
}

struct disk_judgement judge_disk(const struct time_spent *spent,
				 const struct disk_evidence *evidence)
{
	const __u64 *ns = spent->stalls.ns;
	uint64_t sleep_ns = less(all_sleep_ns(&spent->stalls), memory_sleep_ns(spent));
	uint64_t evident_ns = less(sleep_ns, ns[STALL_UNSEEN] + ns[STALL_KERNEL]);
	struct disk_judgement judgement = { .ns = spent->io_ns - memory_io_ns(spent) };

	if (!is_notable_loss((double)judgement.ns, (double)spent->wall_ns) || !evident_ns ||
	    (double)evident_ns < EVIDENT_SHARE * (double)sleep_ns)
		return (struct disk_judgement){};
	judgement.disk = disk_waited_for(&spent->stalls, evidence);
	judgement.cause = find_cause(spent, evident_ns, &judgement);
	return judgement.cause ? judgement : (struct disk_judgement){};
}

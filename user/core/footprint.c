/*
 * The sum of RSS counts a shared page once in each process. The sum of PSS is right, but needs a
 * walk of all page tables, during which a job can double. So each process has a share: pages that
 * are in no other's share. Exact counters, which are quick to read, keep it current, because new
 * anonymous memory is the process's own and what it frees takes at most as much from its share. The
 * sum of the shares is never too high. While the sum of RSS is over the limit, a worker thread
 * measures them anew: all in a round, and in between those whose faults the counters do not
 * explain.
 *
 * Memfds and files in tmpfs that nobody maps are in no share, and are added. Those that are mapped
 * may be in any share but the anonymous ones, so they are added only to those.
 */
#include "core/footprint.h"

#include <errno.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/procfs.h"
#include "base/worker.h"

#define UPDATE_TIME_MAX (2 * MILLISECOND)
#define COST_SHARE 10	    /* rounds take one part in this many of a CPU, and so do rereads */
#define CREDIT (5 * SECOND) /* they can save that up for this long */

struct share {
	int64_t bytes;
	int64_t mapped; /* at most this much of it is files and shared memory */
	struct memory_use then;
};

struct holder {
	struct proc proc;
	struct memory_use now;
	uint64_t counted_at;
	struct share own;     /* the anonymous memory that it did not inherit */
	struct share pss;     /* from the last whole round: PSS from two rounds does not add up */
	struct share next;    /* from the round under way */
	struct share private; /* from its latest reading */
	bool unread;	      /* in this round */
};

/* A reading of smaps_rollup. */
struct rollup {
	struct footprint *footprint; /* nullptr once that is freed */
	struct proc proc;
	bool of_round, denied;
	char *text;
	uint64_t cpu_ns;
};

static int64_t share_now(const struct share *share, const struct memory_use *now)
{
	const struct memory_use *then = &share->then;
	/* What comes back from swap may be shared. */
	int64_t added = now->anonymous - then->anonymous - then->swapped;
	int64_t unmapped = (then->resident - then->anonymous) - (now->resident - now->anonymous);
	int64_t replaced = (now->touched - then->touched) - (now->resident - then->resident);

	return MAX(share->bytes + added - MIN(MAX(MAX(unmapped, replaced), 0), share->mapped), 0);
}

/* Pages that it has copied on write or mapped since its latest reading, at most. */
static int64_t unexplained(const struct holder *holder)
{
	const struct memory_use *now = &holder->now, *then = &holder->private.then;

	return MAX(now->touched - then->touched - MAX(now->anonymous - then->anonymous, 0), 0);
}

/* On the worker thread. A process whose first thread has exited has its memory in the others. */
static void read_rollup(void *context)
{
	struct rollup *rollup = context;
	uint64_t began = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	auto_close int dir = procfs_open((pid_t)rollup->proc.pid);
	auto_closedir DIR *threads = dir < 0 ? nullptr : procfs_list(dir, "task");

	/* A live process that /proc does not show is hidden from us. */
	rollup->denied = !threads;
	for (const char *tid;
	     threads && !rollup->text && !rollup->denied && (tid = procfs_next_number(threads));) {
		auto_free char *name = format_string("%s/smaps_rollup", tid);

		rollup->text = procfs_read(dirfd(threads), name, nullptr);
		rollup->denied = !rollup->text && (errno == EACCES || errno == EPERM);
	}
	rollup->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - began;
}

static int64_t bytes_in(const struct rollup *rollup, const char *key)
{
	return 1024 * MAX(procfs_field(rollup->text, key), 0);
}

static void take_rollup(struct footprint *footprint, struct holder *holder,
			const struct rollup *rollup)
{
	struct memory_use then = { bytes_in(rollup, "Rss:"), bytes_in(rollup, "Anonymous:"),
				   bytes_in(rollup, "Swap:"), rollup->proc.touched_bytes };
	int64_t pss = bytes_in(rollup, "Pss:");
	int64_t private = bytes_in(rollup, "Private_Clean:") + bytes_in(rollup, "Private_Dirty:");

	if (!rollup->text)
		then = holder->now;
	holder->private =
		(struct share){ private, MIN(private, then.resident - then.anonymous), then };
	holder->counted_at = 0;
	if (!rollup->of_round)
		return;
	holder->next = (struct share){ pss, pss - bytes_in(rollup, "Pss_Anon:"), then };
	holder->unread = false;
	footprint->round.at_most += rollup->denied ? then.resident : pss;
	footprint->round.denied |= rollup->denied;
}

static void read_next(struct footprint *footprint);

static void on_rollup(void *context)
{
	auto_free struct rollup *rollup = context;
	[[maybe_unused]] auto_free char *text = rollup->text;
	struct footprint *footprint = rollup->footprint;

	if (!footprint)
		return;

	uint64_t *paid_until =
		rollup->of_round ? &footprint->rounds_paid_until : &footprint->rereads_paid_until;
	struct proc latest = proc_latest(footprint->engine, &rollup->proc);

	*paid_until = MAX(*paid_until + CREDIT, now_ns()) + COST_SHARE * rollup->cpu_ns;
	*paid_until -= MIN(*paid_until, CREDIT);
	footprint->reading = nullptr;
	footprint->changed(footprint->context);
	/* Otherwise the reading may be of another process, and the next update drops the holder. */
	if (!proc_is_alive(&latest) || latest.execs != rollup->proc.execs)
		return;
	vec_foreach(holder, &footprint->holders)
		if (holder->proc.serial == latest.serial)
			take_rollup(footprint, holder, rollup);
	read_next(footprint);
}

/* How much more members can touch before the last round says nothing about the limit. */
static int64_t room_by_round(const struct footprint *footprint)
{
	const struct round *round = &footprint->round;

	if (round->under_way || round->outdated)
		return -1;
	return MAX(footprint->room - round->at_most, 0) - (footprint->touched - round->touched);
}

/* Ends a round that has read all, begins one if it is needed, and returns whom it reads next. */
static struct holder *next_of_round(struct footprint *footprint, uint64_t now)
{
	struct round *round = &footprint->round;

	vec_foreach(holder, &footprint->holders)
		if (holder->unread)
			return holder;
	if (round->under_way) {
		vec_foreach(holder, &footprint->holders)
			holder->pss = holder->next;
		footprint->unreadable |= round->denied && round->at_most > footprint->room;
		round->under_way = false;
	}
	if (footprint->resident <= footprint->room || room_by_round(footprint) >= 0)
		return nullptr;
	if (now < footprint->rounds_paid_until || footprint->update_began) {
		footprint->retry_at = footprint->rounds_paid_until;
		return nullptr;
	}
	*round = (struct round){ .under_way = true, .touched = footprint->touched };
	vec_foreach(holder, &footprint->holders)
		holder->unread = true;
	return footprint->holders.items;
}

static struct holder *worth_rereading(struct footprint *footprint)
{
	struct holder *most = nullptr;
	int64_t total = 0;

	vec_foreach(holder, &footprint->holders) {
		total += unexplained(holder);
		if (unexplained(holder) > (most ? unexplained(most) : footprint->limit / 1024))
			most = holder;
	}
	return footprint->resident > footprint->room &&
			       2 * total > footprint->limit - footprint->at_least
		       ? most
		       : nullptr;
}

static void read_next(struct footprint *footprint)
{
	uint64_t now = now_ns();

	if (footprint->reading)
		return;
	footprint->retry_at = 0;

	struct holder *of_round = next_of_round(footprint, now);
	struct holder *busy =
		now < footprint->rereads_paid_until ? nullptr : worth_rereading(footprint);
	struct holder *holder = busy ?: of_round;

	if (!holder)
		return;
	footprint->reading = must(calloc(1, sizeof(struct rollup)));
	*footprint->reading =
		(struct rollup){ footprint, holder->proc, .of_round = holder->unread };
	work_start(WORK_ENFORCE, footprint->owner, read_rollup, on_rollup, footprint->reading);
}

/* Returns -ESRCH if it has no memory of its own, or no longer. */
static int count(struct footprint *footprint, struct holder *holder, const struct proc *proc)
{
	int error = proc_read_memory(footprint->engine, proc, &holder->now);

	if (error)
		return error;
	if (!holder->proc.serial) {
		/* Of an adopted process we do not know what it has inherited. */
		if (!(proc->flags & PROC_EXECED))
			holder->own.then.anonymous =
				proc->inherited_bytes
					?: holder->now.anonymous + holder->now.swapped;
		holder->pss = holder->next = holder->private = holder->own;
		footprint->round.outdated = true;
	}
	holder->proc = *proc;
	holder->counted_at = now_ns();
	return 0;
}

static int count_all(struct footprint *footprint, uint64_t fresh_after)
{
	auto old = footprint->holders;
	uint64_t stop_at = now_ns() + UPDATE_TIME_MAX;
	size_t at = 0, kept = 0;
	int result = 0;

	footprint->holders.items = nullptr;
	footprint->holders.count = footprint->holders.room = 0;
	for_each_proc_in(proc, footprint->engine, footprint->account) {
		struct holder holder = {};
		int error = proc_is_alive(proc) ? 0 : -ESRCH;

		while (at < old.count && old.items[at].proc.slot < proc->slot)
			at++;

		bool known = at < old.count && old.items[at].proc.serial == proc->serial &&
			     old.items[at].proc.execs == proc->execs;

		if (known)
			holder = old.items[at];
		if (!error && holder.counted_at < footprint->update_began &&
		    (holder.counted_at < fresh_after || holder.proc.rss_pages != proc->rss_pages ||
		     holder.proc.touched_bytes != proc->touched_bytes))
			error = now_ns() < stop_at ? count(footprint, &holder, proc) : -EAGAIN;
		if (error == -ESRCH)
			continue;
		result = result ?: error;
		kept += known;
		if (holder.proc.serial)
			*vec_push(&footprint->holders) = holder;
	}
	footprint->round.outdated |= kept < old.count;
	vec_free(&old);
	return result;
}

int footprint_update(struct footprint *footprint, uint64_t fresh_after)
{
	int64_t own = 0, measured = 0;

	if (!footprint->update_began) {
		footprint->update_began = now_ns();
		footprint->touched =
			account_status(footprint->engine, footprint->account).touched_bytes;
	}

	int error = count_all(footprint, fresh_after);

	if (error)
		return error;

	/* After the processes: a file that is mapped between the two is then seen as mapped. */
	const struct memory_files *files =
		account_memory_files(footprint->engine, footprint->account);

	footprint->update_began = footprint->resident = 0;
	footprint->shared_at_most = files->mapped + files->unmapped;
	vec_foreach(holder, &footprint->holders) {
		footprint->resident += holder->now.resident;
		footprint->shared_at_most += holder->now.resident - holder->now.anonymous;
		own += share_now(&holder->own, &holder->now);
		measured += MAX(share_now(&holder->pss, &holder->now),
				share_now(&holder->private, &holder->now));
	}
	footprint->room = footprint->limit - files->unmapped;
	footprint->at_least = MAX(own + files->mapped, measured) + files->unmapped;
	footprint->safe_until =
		footprint->touched - files->mapped +
		MAX(footprint->room - footprint->resident, room_by_round(footprint));
	read_next(footprint);
	return 0;
}

void footprint_free(struct footprint *footprint)
{
	if (footprint->reading)
		footprint->reading->footprint = nullptr;
	vec_free(&footprint->holders);
}

/*
 * --max-rss and max-growth. The kernel holds each process to them on its ticks. This judges the sum
 * of several processes, and what has come since the last tick.
 */
#include <errno.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "base/error.h"
#include "base/units.h"
#include "core/internal.h"

#define POLL_PERIOD SECOND /* memory can also change while no member runs */
#define PAUSE_MIN MILLISECOND
#define COST_SHARE 10	      /* updates take at most one part in this many of the loop's time */
#define UNATTRIBUTED_PARTS 10 /* less than one part in this many of the limit is noise */
#define ALARM_STEPS 128	      /* near the limit, look each time that this part of it is touched */

static void on_measured(void *context)
{
	struct job *job = context;

	job->memory.alarm = -1;
	job_nudge(job);
}

/* In tmpfs, memfds, System V segments and shared anonymous mappings. */
static int64_t machine_shared_bytes(void)
{
	struct sysinfo machine = {};

	sysinfo(&machine);
	return (int64_t)(machine.sharedram * machine.mem_unit);
}

void memory_arm(struct job *job)
{
	int64_t limit = (int64_t)MIN(job->budgets.limit[BUDGET_RSS], 1ULL << 62);

	job->memory.footprint = (struct footprint){
		.engine = job->core->engine,
		.account = job->account,
		.owner = job->setup.owner,
		.limit = limit,
		.changed = on_measured,
		.context = job,
	};
	if (!limit)
		return;
	job->memory.shared_before = machine_shared_bytes();
	account_limit_memory(job->core->engine, job->account,
			     (struct memory_limit){ .bytes = limit });
}

int job_limit_growth(struct job *job, const struct proc *proc, uint64_t bytes)
{
	double scaled = (double)bytes * job_scale(job);
	struct memory_use use;
	int error = proc_read_memory(job->core->engine, proc, &use);

	if (error)
		return error;
	job->memory.growing = *proc;
	job->memory.growth = (struct memory_limit){ proc->serial, use.resident,
						    scaled < 0x1p62 ? (int64_t)scaled : 1LL << 62 };
	account_limit_memory(job->core->engine, job->account, job->memory.growth);
	job_nudge(job);
	return 0;
}

uint64_t memory_peak(const struct job *job)
{
	return MAX(job->memory.peak, job_status(job).memory_peak);
}

struct procs {
	VEC(struct proc) list;
};

static int largest_first(const void *a, const void *b)
{
	return ORDER(((const struct proc *)b)->rss_pages, ((const struct proc *)a)->rss_pages);
}

static int holders_order(const void *a, const void *b)
{
	return ORDER(((const struct memory_holder *)b)->rss_bytes,
		     ((const struct memory_holder *)a)->rss_bytes);
}

/* After a breach that the kernel found, some are already dying. Their peaks stand in. */
static void add_candidate(const struct job *job, struct procs *candidates, struct proc proc)
{
	const struct breach *breach = &job->budgets.breach;

	if (proc.flags & PROC_ENDED)
		proc.rss_pages = proc.ended >= breach->at ? proc.rss_peak : 0;
	if (proc.pid == breach->pid && job->budgets.files_bytes < breach->used &&
	    (proc.rss_pages || proc_is_alive(&proc)))
		proc.rss_pages = MAX(proc.rss_pages, (int64_t)breach->used / sysconf(_SC_PAGESIZE));
	if (proc.rss_pages > 0 && may_see(job->setup.owner, proc.uid))
		*vec_push(&candidates->list) = proc;
}

/* The kernel has named a file that it found over the limit, which may have gone with its process.
 */
static void name_files(struct job *job)
{
	const struct memory_files *files = account_memory_files(job->core->engine, job->account);
	const struct largest_file *largest = &files->largest;
	const struct breach *breach = &job->budgets.breach;
	struct breach_file *file = &job->budgets.file;
	bool by_kernel = file->path;

	if (by_kernel)
		file->bytes = breach->used;
	else if (largest->bytes)
		*file = breach_file_new(&largest->names, largest->bytes);
	job->budgets.files_bytes = MAX((uint64_t)(files->mapped + files->unmapped), file->bytes);
	file->filled_by.pid = by_kernel ? breach->pid : largest->pid;
	memcpy(file->filled_by.comm, by_kernel ? breach->comm : largest->comm, COMM_SIZE);
	if (!may_see(job->setup.owner, by_kernel ? breach->uid : largest->uid))
		text_free(take(file->path));
}

void memory_name_holders(struct job *job)
{
	struct engine *engine = job->core->engine;
	auto holders = &job->report->diagnosis->budget.holders;
	struct procs candidates = {};

	name_files(job);
	for_each_proc_in(proc, engine, job->account)
		add_candidate(job, &candidates, *proc);
	/* These have already lost their slots. */
	engine_drain(engine);
	vec_foreach(row, &job->rows.list)
		if (row->proc.ended >= job->budgets.breach.at)
			add_candidate(job, &candidates, row->proc);
	vec_sort(&candidates.list, largest_first);
	vec_foreach(proc, &candidates.list) {
		struct memory_use use;
		bool wanted = holders->count < HOLDERS_MAX;

		vec_foreach(holder, holders)
			wanted &= holder->name.pid != proc->pid;
		if (!wanted)
			continue;
		if (job->budgets.breach.pid || proc_read_memory(engine, proc, &use))
			use.resident = proc->rss_pages * sysconf(_SC_PAGESIZE);
		*vec_push(holders) =
			(struct memory_holder){ member_name(engine, proc), use.resident };
	}
	vec_sort(holders, holders_order);
	vec_free(&candidates.list);
}

static void judge(struct job *job, int64_t used, int64_t limit)
{
	job->memory.peak = MAX(job->memory.peak, used);
	if (used > limit)
		budgets_exceed(job, BUDGET_RSS, used);
}

static int judge_growth(struct job *job)
{
	const struct memory_limit *growth = &job->memory.growth;
	struct memory_use use;
	int error = proc_read_memory(job->core->engine, &job->memory.growing, &use);

	if (!error)
		judge(job, use.resident - growth->from, growth->bytes);
	return error == -ESRCH ? 0 : error;
}

/* Processes are counted one after another, so an excess stands only if a second count shows it. */
static int judge_footprint(struct job *job)
{
	struct memory *memory = &job->memory;
	struct footprint *footprint = &memory->footprint;
	int error = footprint_update(footprint, memory->fresh_after);

	if (!error && !memory->confirming &&
	    footprint->at_least > MAX(footprint->limit, memory->peak)) {
		memory->confirming = true;
		memory->fresh_after = now_ns();
		error = footprint_update(footprint, memory->fresh_after);
	}
	if (error)
		return error;
	memory->confirming = false;
	memory->alarm =
		MAX(footprint->safe_until, footprint->touched + footprint->limit / ALARM_STEPS + 1);
	judge(job, footprint->at_least, footprint->limit);
	return 0;
}

/* Only a rise that would matter is kept: the machine's figure has every neighbour's in it. */
static void weigh_unattributed(struct memory *memory)
{
	const struct footprint *footprint = &memory->footprint;
	int64_t rest = machine_shared_bytes() - memory->shared_before - footprint->shared_at_most;

	if (rest > footprint->limit / UNATTRIBUTED_PARTS &&
	    footprint->at_least + rest > footprint->limit)
		memory->unattributed = MAX(memory->unattributed, rest);
}

void memory_note_lost_files(struct job *job, const struct job *limited)
{
	struct account_status status = job_status(limited);

	if (status.lost_memory_file && !status.exceeded)
		job_unmeasured(
			job, true,
			"some memfds or files in tmpfs did not count towards --max-rss, because "
			"all jobs together had more than bursar can follow");
}

void memory_judge_last(struct job *job)
{
	struct memory *memory = &job->memory;

	if (!memory->footprint.limit || job->killing.account)
		return;
	memory->fresh_after = now_ns();
	if (!judge_footprint(job))
		weigh_unattributed(memory);
	memory_note_lost_files(job, job);
	if (memory->unattributed && !job_status(job).exceeded)
		job_unmeasured(
			job, false,
			"the machine's shared memory grew by %s that could not be attributed "
			"to any member, and that would pass --max-rss if it is the job's",
			format_size(memory->unattributed).text);
}

static uint64_t next_look(struct job *job)
{
	struct memory *memory = &job->memory;
	uint64_t poll_at = memory->fresh_after + POLL_PERIOD;

	if (!account_set_memory_alarm(job->core->engine, job->account, memory->alarm))
		return memory->pause_until;
	return MAX(memory->pause_until, MIN(poll_at, memory->footprint.retry_at ?: NEVER));
}

uint64_t memory_step(struct job *job, uint64_t now)
{
	struct memory *memory = &job->memory;
	int error;

	if (!memory->growth.bytes && !memory->footprint.limit)
		return NEVER;
	if (memory->growth.bytes) {
		error = judge_growth(job);
	} else if (now < next_look(job)) {
		return next_look(job);
	} else {
		uint64_t began = clock_ns(CLOCK_THREAD_CPUTIME_ID);

		if (now >= memory->fresh_after + POLL_PERIOD)
			memory->fresh_after = now;
		memory->alarm = -1;
		error = judge_footprint(job);
		if (error == -EAGAIN)
			return now;
		if (!error && now >= memory->weighed_at + POLL_PERIOD) {
			memory->weighed_at = now;
			weigh_unattributed(memory);
		}
		memory->pause_until =
			now +
			MAX(PAUSE_MIN, COST_SHARE * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began));
	}
	if (error)
		job_unmeasured(job, true, "memory could not be measured: %s", failure());
	return error || memory->growth.bytes ? now + POLL_PERIOD : next_look(job);
}

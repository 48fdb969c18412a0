#include <signal.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "base/error.h"
#include "core/internal.h"
#include "kernel/stalls.h"
#include "report/shortage.h"

/* Half the least that is worth a sentence, so that there is evidence for any that is. */
#define STALL_STEP (50 * MILLISECOND)
/* The disk hooks stay while the job stalls for one part in this many. */
#define WATCH_SHARE 20
#define WATCH_PERIOD (5 * SECOND)
#define LOAD_POLL (5 * MILLISECOND)

static uint64_t page_bytes(uint64_t pages)
{
	return pages * sysconf(_SC_PAGESIZE);
}

/* Few jobs have any. Once the diagnosis is shared it may not change, and this is nullptr. */
static struct shortages *shortages_of(struct job *job)
{
	struct diagnosis *diagnosis = job->report->diagnosis;

	if (diagnosis->references > 1)
		return nullptr;
	return diagnosis->shortages =
		       diagnosis->shortages ?: must(calloc(1, sizeof(struct shortages)));
}

struct time_spent time_spent_since(const struct job *job, const struct books *now,
				   const struct books *before)
{
	struct time_spent spent = {
		.wall_ns = now->wall_ns - before->wall_ns,
		.cpu_ns = now->cpu_ns - MIN(now->cpu_ns, before->cpu_ns),
		.stalls = now->stalls,
		.written_bytes = now->counters.of[COUNTER_STORAGE_WRITTEN] -
				 before->counters.of[COUNTER_STORAGE_WRITTEN],
		.under_pressure = account_reclaim_target(job->core->engine, job->account),
	};
	const uint64_t *to = now->state_ns, *from = before->state_ns;

	spent.running_ns = to[STATE_RUNNING] - MIN(to[STATE_RUNNING], from[STATE_RUNNING]);
	spent.io_ns = to[STATE_IO] - MIN(to[STATE_IO], from[STATE_IO]);
	stalls_subtract(&spent.stalls, &before->stalls);
	return spent;
}

/* The OOM killer acts only at the hard limit, and reclaim at the lower of the two. */
static void describe_limit(struct job *job, struct memory_scene *scene,
			   const struct memory_bound *bound, bool is_hard)
{
	bool is_high = !is_hard && bound->high_pages < bound->max_pages;

	scene->known = bound->target;
	if (bound->target == TARGET_MACHINE)
		scene->limit_bytes = page_bytes(get_phys_pages());
	if (bound->target <= TARGET_MACHINE)
		return;
	scene->cgroup = text_copy(catalog_cgroup(job->core->engine, bound->cgroup) ?: "?");
	scene->limit_bytes = page_bytes(is_high ? bound->high_pages : bound->max_pages);
	scene->setting = bound->is_v1 ? "memory.limit_in_bytes"
			 : is_high    ? "memory.high"
				      : "memory.max";
}

static struct task_name suspect_name(const struct suspect *who)
{
	struct task_name name = { .pid = who->pid };

	memcpy(name.comm, who->comm, COMM_SIZE);
	return name;
}

static int largest_first(const void *a, const void *b)
{
	return ORDER(((const struct memory_user *)b)->rss_bytes,
		     ((const struct memory_user *)a)->rss_bytes);
}

static void add_holders(struct job *job, struct memory_scene *scene,
			const struct memory_survey *survey)
{
	struct engine *engine = job->core->engine;

	for (auto it = survey->largest; it < survey->largest + SURVEY_HOLDERS; it++) {
		bool outside = !account_within(engine, it->who.account, job->account);
		struct proc proc = proc_by_pid(engine, (pid_t)it->who.pid);

		if (!it->pages ||
		    !may_see(outside ? outside_viewer(job) : job->setup.owner, it->who.uid))
			continue;
		*vec_push(&scene->holders) =
			(struct memory_user){ !outside && proc.serial ? member_name(engine, &proc)
								      : suspect_name(&it->who),
					      text_copy(catalog_cgroup(engine, it->who.cgroup)),
					      page_bytes(it->pages), outside };
	}
	scene->resident_bytes += page_bytes(survey->resident_pages);
	vec_sort(&scene->holders, largest_first);
}

void shortage_note_oom(struct job *job, const struct proc *victim)
{
	const struct last_signal *signal = &victim->last_signal;

	/* The kernel also marks a process that is dying anyway, to hurry it. */
	if (signal->number != SIGKILL || signal->sender != SENDER_KERNEL ||
	    victim->flags & PROC_KILLED)
		return;

	struct shortages *shortages = shortages_of(job);
	struct job *inner = job_of(job->core, victim->account);

	if (!shortages || shortages->oom_kills.count == OOM_KILLS_MAX)
		return;
	job->shortage.oom_targets[shortages->oom_kills.count] = signal->bound.target;

	struct oom_kill *kill = vec_push(&shortages->oom_kills);

	kill->at_ns = MAX(signal->time, job->started) - job->started;
	kill->victim.rss_bytes = page_bytes(MAX(signal->rss_pages, 0));
	if (may_see(job->setup.owner, victim->uid))
		kill->victim.name = member_name(job->core->engine, victim);
	if (inner && inner != job && inner->setup.kind == JOB_SPAN)
		kill->span = text_copy(inner->setup.name);
	describe_limit(job, &kill->scene, &signal->bound, true);
	*vec_push(&kill->scene.holders) = kill->victim;
	job_nudge(job);
}

/* A survey reads the ring, which may add to the kills. */
static void survey_oom_kills(struct job *job, struct shortages *shortages)
{
	for (size_t *next = &job->shortage.ooms_surveyed; *next < shortages->oom_kills.count;
	     ++*next) {
		uint64_t target = job->shortage.oom_targets[*next];
		struct memory_survey survey;

		if (!target || !survey_memory(job->core->engine, target, &survey))
			continue;

		struct oom_kill *kill = &shortages->oom_kills.items[*next];

		add_holders(job, &kill->scene, &survey);
		vec_foreach(other, &shortages->oom_kills)
			if (other->at_ns >= kill->at_ns)
				kill->scene.resident_bytes += other->victim.rss_bytes;
	}
}

/* Again whenever the stall has doubled, so that the last survey stands for most of it. */
static void survey_if_due(struct job *job, const struct books *books)
{
	struct time_spent spent = time_spent_since(job, books, &(struct books){});
	uint64_t target = account_reclaim_target(job->core->engine, job->account);
	uint64_t stall_ns = memory_stall_ns(&spent);
	struct shortages *shortages = job->report->diagnosis->shortages;
	struct memory_survey survey;

	if (shortages && shortages_of(job))
		survey_oom_kills(job, shortages);
	if (!target || stall_ns < MAX(STALL_STEP, 2 * job->shortage.surveyed_ns))
		return;
	job->shortage.surveyed_ns = stall_ns;
	shortages = shortages_of(job);
	if (!shortages || !survey_memory(job->core->engine, target, &survey))
		return;
	/* Once the job is over, an earlier survey says more. */
	if (shortages->memory.known && job->command_exit >= 0)
		return;
	memory_scene_free(&shortages->memory);
	describe_limit(job, &shortages->memory, &survey.bound, false);
	add_holders(job, &shortages->memory, &survey);
}

/* The sum lacks a sleep until it ends, and the wall split lacks it while another thread runs. */
static uint64_t watch_disks(struct job *job, const struct books *books)
{
	struct shortage_watch *watch = &job->shortage;
	uint64_t stalled = MAX(books->stalls.total_ns - books->stalls.ns[STALL_RECLAIM_CPU],
			       books->state_ns[STATE_IO]);
	uint64_t added = stalled - MIN(stalled, watch->stalled_ns);
	uint64_t passed = books->now - watch->looked_at;

	if (watch->awaits_hooks ||
	    (watch->watches_disks ? passed >= WATCH_PERIOD : added >= STALL_STEP)) {
		bool wanted = watch->awaits_hooks || added * WATCH_SHARE >= passed;

		watch->awaits_hooks = wanted && !engine_prepare_disk_hooks(job->core->engine);
		if (watch->awaits_hooks)
			return books->now + LOAD_POLL;
		if (account_watch_disks(job->core->engine, job->account, wanted))
			job_unmeasured(job, false, "why it waited for a disk: %s", failure());
		watch->watches_disks = wanted;
		watch->looked_at = books->now;
		watch->stalled_ns = stalled;
	}
	return watch->watches_disks ? watch->looked_at + WATCH_PERIOD : NEVER;
}

void shortage_begin(struct job *job)
{
	job->shortage.looked_at = job->started;
	account_set_stall_alarm(job->core->engine, job->account, STALL_STEP);
}

uint64_t shortage_step(struct job *job, const struct books *books)
{
	uint64_t total = books->stalls.total_ns;
	uint64_t due = watch_disks(job, books);

	/* A survey would wait for the same load. */
	if (!job->shortage.awaits_hooks)
		survey_if_due(job, books);
	/* Many threads can stall at once, and must not wake us many times as often. */
	account_set_stall_alarm(job->core->engine, job->account,
				total + STALL_STEP * MAX(books->levels[LEVEL_THREADS].live / 8, 1));
	return due;
}

static struct disk_wait describe_disk(struct job *job, const struct time_spent *spent)
{
	struct engine *engine = job->core->engine;
	struct disk_evidence evidence = account_disk_evidence(engine, job->account);

	for (auto disk = evidence.disks; disk < evidence.disks + ACCOUNT_DISKS; disk++)
		for (auto it = disk->neighbours; it < disk->neighbours + DISK_NEIGHBOURS; it++)
			if (!may_see(outside_viewer(job), it->who.uid))
				it->traffic = (struct traffic){};

	struct disk_judgement judgement = judge_disk(spent, &evidence);
	struct disk_wait wait = { judgement.cause, judgement.ns, .sleeps = spent->stalls.sleeps };

	if (judgement.cause == DISK_QUOTA) {
		wait.device = text_copy(evidence.quota.disk);
		wait.quota = text_copy(catalog_cgroup(engine, evidence.quota.cgroup));
		wait.setting = evidence.quota.is_v1 ? "blkio.throttle.*" : "io.max";
	} else if (judgement.disk) {
		wait.device = text_copy(judgement.disk->name);
	}
	wait.own_bytes = judgement.disk ? judgement.disk->own.bytes : 0;
	for (auto it = judgement.blamed; it < judgement.blamed + judgement.count; it++)
		*vec_push(&wait.neighbours) = (struct disk_culprit){
			suspect_name(&it->neighbour->who),
			text_copy(catalog_cgroup(engine, it->neighbour->who.cgroup)),
			it->neighbour->traffic.bytes, it->neighbour->traffic.requests, it->percent
		};
	return wait;
}

void shortage_report(struct job *job)
{
	struct time_spent spent = time_spent_since(job, &job->books, &(struct books){});
	const __u64 *ns = spent.stalls.ns;
	uint64_t loss_ns = memory_loss_ns(&spent);

	survey_if_due(job, &job->books);
	if (!job->report->diagnosis->shortages && spent.io_ns + loss_ns < STALL_STEP)
		return;

	struct shortages *shortages = shortages_of(job);

	if (!shortages)
		return;
	shortages->memory_ns =
		is_notable_loss((double)loss_ns, (double)spent.wall_ns) ? loss_ns : 0;
	shortages->reclaim_ns = ns[STALL_RECLAIM] + ns[STALL_RECLAIM_CPU];
	shortages->swap_in_ns = ns[STALL_SWAP_IN];
	shortages->reread_ns = spent.under_pressure ? ns[STALL_REREAD] : 0;
	disk_wait_free(&shortages->disk);
	shortages->disk = describe_disk(job, &spent);
}

bool job_had_shortage(const struct job *job)
{
	const struct shortages *shortages = job->report->diagnosis->shortages;

	return shortages &&
	       (shortages->memory_ns || shortages->disk.cause || shortages->oom_kills.count);
}

/* The innermost open span of the victim; or else of the one process that had any open. */
static const char *span_running(const struct report *report, const struct oom_kill *kill)
{
	const struct span_record *own = nullptr, *other = nullptr;
	bool several = false;

	vec_foreach(span, &report->spans) {
		if (kill->at_ns < span->start_ns || kill->at_ns > span->start_ns + span->wall_ns)
			continue;

		auto best = (uint32_t)span->pid == kill->victim.name.pid ? &own : &other;

		several |= best == &other && other && other->pid != span->pid;
		if (!*best || span->start_ns > (*best)->start_ns)
			*best = span;
	}
	return own ? own->name : other && !several ? other->name : nullptr;
}

static int earliest_first(const void *a, const void *b)
{
	return ORDER(((const struct oom_kill *)a)->at_ns, ((const struct oom_kill *)b)->at_ns);
}

void shortage_name_spans(struct report *report)
{
	struct shortages *shortages = report->diagnosis->shortages;

	if (!shortages || report->diagnosis->references > 1)
		return;
	vec_sort(&shortages->oom_kills, earliest_first);
	vec_foreach(kill, &shortages->oom_kills)
		kill->span = kill->span ?: text_copy(span_running(report, kill));
}

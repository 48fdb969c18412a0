#include <fcntl.h>
#include <string.h>

#include "base/error.h"
#include "base/process.h"
#include "base/procfs.h"
#include "base/worker.h"
#include "core/internal.h"

#define CHECKS_PER_LIMIT 16
#define PERIOD_MIN (25 * MILLISECOND)
#define PERIOD_USUAL (250 * MILLISECOND)
#define UNWATCHED_MAX (250 * MILLISECOND)
#define UNCLEAR_WAKES 3 /* without --stall, fewer are not worth a hook */
#define BLOCKED_SEARCH_PERIOD (100 * MILLISECOND)
#define SEARCH_COST_SHARE 20 /* searches use at most one part in this many of a CPU */
#define SEARCH_USUAL (250 * MILLISECOND)
#define SEARCHES_PER_LIMIT 8
#define RELEASED_MAX 64
#define MEMBERS_MAX 512

struct idle_search {
	struct server_search search;
	uint64_t began, asleep_ns; /* since the search before */
	uint64_t longest_pause;	   /* before the next, so that a short limit has several */
	struct idle *idle;	   /* nullptr once the job has gone */
};

static bool limits_sleep(const struct job *job)
{
	return job->budgets.limit[BUDGET_BLOCKED] || job->budgets.limit[BUDGET_STALL];
}

/* The least of `most` and a share of that limit, if it is set. */
static uint64_t within_limit(const struct job *job, enum budget budget, unsigned shares,
			     uint64_t most)
{
	uint64_t limit = job->budgets.limit[budget];

	return limit ? MIN(most, MAX(limit / shares, MILLISECOND)) : most;
}

static uint64_t own_wait_ns(void)
{
	return proc_times_at(AT_FDCWD, "/proc/self").wait_ns;
}

void idle_begin(struct job *job)
{
	job->idle.measured = !is_light(job) || limits_sleep(job);
	job->idle.seen.now = job->idle.progress.since = job->started;
	job->idle.last_request.own_wait_ns = limits_sleep(job) ? own_wait_ns() : 0;
}

void job_discount_own_delay(struct job *job, uint64_t since)
{
	for (; job; job = job->setup.parent) {
		auto last = &job->idle.last_request;

		last->at = now_ns();
		if (!limits_sleep(job))
			continue;

		struct books books = account_books(job->core->engine, job->account);
		uint64_t asleep = MAX(books.state_ns[STATE_ASLEEP], last->asleep_ns);
		uint64_t own_wait = MAX(own_wait_ns(), last->own_wait_ns);

		job->idle.excused_ns += MIN(asleep - last->asleep_ns,
					    books.now - since + own_wait - last->own_wait_ns);
		last->asleep_ns = asleep;
		last->own_wait_ns = own_wait;
	}
}

void job_hold_own_clocks(struct job *job, bool hold)
{
	struct books books = account_books(job->core->engine, job->account);

	if (limits_sleep(job) && !job->stopped)
		idle_step(job, &books);
	job->idle.holds += hold ? 1 : -1;
}

void job_hold_clocks(struct job *job, bool hold)
{
	for (; job; job = job->setup.parent)
		job_hold_own_clocks(job, hold);
}

/* A shell stops one process group, so members of others do not matter; 0 stands for all. */
static bool is_stopped(const struct job *job, pid_t group, bool by_freezer)
{
	struct engine *engine = job->core->engine;
	struct proc_stat stat;

	for_each_thread_in(thread, engine, job->account) {
		if (!thread_is_alive(thread))
			continue;

		pid_t pid = (pid_t)thread_proc(engine, thread).pid;

		if (thread->state != STATE_STOPPED
			    ? !group || getpgid(pid) == group
			    : by_freezer && proc_stat_of_pid(pid, &stat) && stat.state == 'T')
			return false;
	}
	return true;
}

static bool is_stopped_as_a_whole(const struct job *job)
{
	for (; job; job = job->setup.parent) {
		pid_t first = job->command ?: job->root, group = first ? getpgid(first) : 0;

		if (is_stopped(job, MAX(group, 0), false))
			return true;
	}
	return false;
}

/* The part of a stop that counts as sleep. A job can stop itself, but not pause its container. */
static uint64_t count_stop(struct job *job, uint64_t stopped_ns, uint64_t period_ns)
{
	bool was_partly = job->idle.partly_stopped;

	if (job->setup.signals_all)
		return stopped_ns;
	job->idle.partly_stopped =
		stopped_ns && !(job->setup.kind == JOB_SIDECAR ? is_stopped(job, 0, true)
							       : is_stopped_as_a_whole(job));
	/* We may have been stopped too, and have woken before the rest. */
	return was_partly && job->idle.partly_stopped ? MIN(stopped_ns, 2 * period_ns) : 0;
}

static void run_search(void *context)
{
	server_search_run(&((struct idle_search *)context)->search);
}

static void finish_search(void *context)
{
	auto_free struct idle_search *done = context;

	if (done->idle) {
		done->idle->search = nullptr;
		done->idle->search_from = now_ns() + MIN(SEARCH_COST_SHARE * done->search.cost_ns,
							 done->longest_pause);
		servers_update(&done->idle->servers, &done->search.found,
			       done->asleep_ns + now_ns() - done->began);
	}
	server_search_free(&done->search);
}

/* Sleep is not counted meanwhile: a host that is this slow may be starving the server. */
static bool search_is_late(const struct idle *idle, uint64_t now)
{
	uint64_t taken = idle->search ? now - idle->search->began : 0;

	return taken > SEARCH_USUAL && taken < SEARCH_TIMEOUT;
}

static void search_servers(struct job *job, const struct books *books)
{
	struct idle *idle = &job->idle;
	struct engine *engine = job->core->engine;
	uint64_t asleep = books->state_ns[STATE_ASLEEP], stretch = idle->progress.certain_ns;
	uint64_t every =
		within_limit(job, BUDGET_STALL, CHECKS_PER_LIMIT, MAX(PERIOD_USUAL, stretch / 4));
	bool wanted = (limits_sleep(job) || job->setup.kind != JOB_SPAN) &&
		      (stretch >= every || idle->servers.list.count);

	if (job->budgets.limit[BUDGET_BLOCKED]) {
		every = within_limit(job, BUDGET_BLOCKED, CHECKS_PER_LIMIT,
				     MIN(every, BLOCKED_SEARCH_PERIOD));
		wanted = true;
	}
	if (!wanted || idle->search || asleep < idle->searched_asleep_ns + every ||
	    books->now < idle->search_from)
		return;
	idle->search = must(calloc(1, sizeof(*idle->search)));
	*idle->search = (struct idle_search){
		.began = books->now,
		.asleep_ns = MIN(asleep - idle->searched_asleep_ns, 2 * every),
		.longest_pause = within_limit(
			job, BUDGET_STALL, SEARCHES_PER_LIMIT,
			within_limit(job, BUDGET_BLOCKED, SEARCHES_PER_LIMIT, UINT64_MAX)),
		.idle = idle
	};
	idle->searched_asleep_ns = asleep;
	for_each_thread_in(thread, engine, job->account)
		if (thread_is_alive(thread) &&
		    idle->search->search.members.list.count < MEMBERS_MAX)
			pids_add(&idle->search->search.members,
				 (pid_t)thread_proc(engine, thread).pid);
	for (const struct job *above = job; above; above = above->setup.parent)
		vec_foreach(pid, &above->idle.released.list)
			pids_add(&idle->search->search.released, *pid);
	work_start(WORK_SEARCH, job->setup.owner, run_search, finish_search, idle->search);
}

/* The hook costs every syscall on the machine, so it stays only while nothing else is evident. */
static void watch_transfers(struct job *job, uint64_t unwatched_ns, bool was_evident)
{
	struct idle *idle = &job->idle;
	bool stall = job->budgets.limit[BUDGET_STALL];
	bool unclear = idle->progress.unclear_ns >= unwatched_ns &&
		       idle->progress.unclear_wakes >= (stall ? 1 : UNCLEAR_WAKES);
	bool watch = unclear || (idle->watches_transfers && !was_evident);

	if (watch == idle->watches_transfers || (job->setup.options->cpu_only && !stall))
		return;
	if (account_watch_transfers(job->core->engine, job->account, watch))
		job_unmeasured(job, stall, "a poll could not be told from progress: %s", failure());
	else
		idle->watches_transfers = watch;
}

static uint64_t growth(const struct books *now, const struct books *before, enum run_state state)
{
	return now->state_ns[state] - MIN(now->state_ns[state], before->state_ns[state]);
}

uint64_t idle_step(struct job *job, const struct books *books)
{
	struct idle *idle = &job->idle;
	const struct books *seen = &idle->seen;
	uint64_t period = MAX(MIN(books->wall_ns / 100, PERIOD_USUAL),
			      MAX(PERIOD_MIN, idle->progress.longest_ns / 8));

	if (!idle->measured)
		return NEVER;
	period = within_limit(job, BUDGET_STALL, CHECKS_PER_LIMIT, period);
	period = within_limit(job, BUDGET_BLOCKED, CHECKS_PER_LIMIT, period);

	uint64_t asleep = growth(books, seen, STATE_ASLEEP) +
			  count_stop(job, growth(books, seen, STATE_STOPPED), period);
	struct server_times served = servers_sample(&idle->servers, books->now - seen->now, asleep);
	struct interval interval = {
		.from = seen->now,
		.to = books->now,
		.idle_ns = idle->holds > 0 || search_is_late(idle, books->now)
				   ? 0
				   : asleep - served.wait_ns,
		.busy_ns = books->cpu_ns == seen->cpu_ns ? 0
							 : growth(books, seen, STATE_RUNNING) +
								   growth(books, seen, STATE_IO),
		.work_ns = books->work_ns - seen->work_ns + served.cpu_ns,
		.evident_at = MAX(books->evident_at, idle->last_request.at),
		.transfer_at = books->transfer_at,
		.watched = idle->watches_transfers,
	};
	bool never_watched = job->setup.options->cpu_only && !job->budgets.limit[BUDGET_STALL];
	uint64_t unwatched = within_limit(job, BUDGET_STALL, CHECKS_PER_LIMIT / 2, UNWATCHED_MAX);

	idle->counted_ns += interval.idle_ns;
	idle->polling.wakeups += books->wakeups - seen->wakeups;
	if (progress_update(&idle->progress, &interval,
			    never_watched      ? UINT64_MAX
			    : interval.watched ? unwatched
					       : period))
		idle->polling = (struct polling){};
	idle->evident_ns = idle->progress.unclear_ns < unwatched
				   ? idle->evident_ns + books->now - seen->now
				   : 0;
	idle->seen = *books;
	watch_transfers(job, unwatched, idle->evident_ns >= SECOND);
	search_servers(job, books);
	return books->now + period;
}

void idle_note_exec(struct idle *idle, const char comm[COMM_SIZE])
{
	struct polling *polling = &idle->polling;
	size_t at = 0;

	while (at < polling->count && strncmp(polling->items[at].comm, comm, COMM_SIZE) != 0)
		at++;
	if (at == RETRIED_MAX)
		return;
	memcpy(polling->items[at].comm, comm, COMM_SIZE);
	polling->items[at].count++;
	polling->count += at == polling->count;
}

void idle_note_release(struct idle *idle, pid_t pid)
{
	size_t kept = 0;

	vec_foreach(old, &idle->released.list)
		if (kept < RELEASED_MAX && getpgid(*old) >= 0)
			idle->released.list.items[kept++] = *old;
	idle->released.list.count = kept;
	pids_add(&idle->released, pid);
}

void idle_free(struct idle *idle)
{
	if (idle->search)
		idle->search->idle = nullptr;
	vec_free(&idle->servers.list);
	vec_free(&idle->released.list);
}

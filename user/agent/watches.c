/*
 * The sidecar's work. A watch gives each cgroup in which it matches something an account: a target.
 * That ends with its last process, so a container that restarts gets a new budget and baseline.
 *
 * A process can only move down into a nested account. So a client's job goes inside the target that
 * has its process, and a process that comes to match while in a job gets a target inside that job.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/procfs.h"
#include "base/text.h"
#include "agent/growth.h"
#include "agent/internal.h"
#include "agent/scan.h"
#include "agent/client_job.h"
#include "core/holdings.h"
#include "report/json.h"
#include "spans/spans.h"

struct target {
	TAILQ_ENTRY(target) link;
	struct watches *watches;
	const struct section *watch;
	char *cgroups;
	json_t *identity; /* the fields that name it in the log */
	struct series *series;
	struct job *job;
	struct event *timer;
	struct growth_check growth;
	struct leaks *leaks; /* the last scan's, while a worker is judging them */
	struct work *judging;
	struct growth_log growth_log;
	bool baseline_logged, breach_logged;
	bool in_job; /* it uses a client's share of the accounts, and is not in target_count */
};

struct watches {
	struct agent *agent;
	struct agent_policy policy; /* of watches alone */
	struct scan *scan;
	char *own_cgroups;
	TAILQ_HEAD(, target) targets;
	size_t target_count;
	VEC(struct series *) series;
};

static void log_about(const struct target *target, const char *event, json_t *details)
{
	json_t *fields = json_copy(target->identity);

	json_object_update_new(fields, details);
	journal_write(target->watches->agent->journal, event, fields);
}

static void log_later(const struct target *target, const char *event, json_t *details,
		      describe_fn *describe, void *subject)
{
	json_t *fields = json_copy(target->identity);

	json_object_update_new(fields, details);
	journal_write_later(target->watches->agent->journal, event, fields, ANY_OWNER, describe,
			    subject);
}

static json_t *describe_breach(void *subject)
{
	struct diagnosis *diagnosis = subject;
	json_t *fields = json_pack("{so so}", "budget", budget_json(&diagnosis->budget), "hang",
				   hang_json(&diagnosis->hang));

	diagnosis_put(diagnosis);
	return fields;
}

/* The job goes on changing its diagnosis, so the worker gets a copy, and the hang itself. */
static void log_breach(struct target *target, struct diagnosis *diagnosis)
{
	struct diagnosis *copy = must(malloc(sizeof(*copy)));

	*copy = (struct diagnosis){ 1, diagnosis->budget, .hang = diagnosis->hang };
	copy->budget.scale_reason = text_copy(copy->budget.scale_reason);
	stack_hold(copy->budget.stack);
	diagnosis->hang = (struct hang){};
	target->breach_logged = true;
	target->series->breaches++;
	log_later(target, "breach", json_object(), describe_breach, copy);
}

static void target_free(struct target *target)
{
	struct watches *watches = target->watches;

	TAILQ_REMOVE(&watches->targets, target, link);
	watches->target_count -= !target->in_job;
	event_free(target->timer);
	work_cancel(target->judging);
	leaks_put_later(ANY_OWNER, target->leaks);
	growth_free(&target->growth);
	json_decref(target->identity);
	free(target->cgroups);
	free(target);
}

static void target_end(struct target *target, const char *why)
{
	struct agent *agent = target->watches->agent;
	struct report *report = agent_close_job(agent, target->job);
	struct books books = job_books(target->job);
	json_t *details = json_pack("{ss ss}", "kind", "sidecar", "end", why);

	if (job_exceeded(target->job) && !target->breach_logged)
		log_breach(target, report->diagnosis);
	log_later(target, "verdict", details, journal_take_summary, report);
	target->series->cpu_ns += books.cpu_ns;
	target->series->wait_ns += books.wait_ns;
	counters_add(&target->series->counters, &books.counters);
	agent_retire_job(agent, target->job);
	target_free(target);
}

static void on_done(void *target, struct job *job)
{
	bool killed = job_exceeded(job) && !job_setup_of(job)->options->report_only;

	target_end(target, killed ? "killed" : "exited");
}

static void on_growth_judged(void *context)
{
	struct target *target = context;
	struct leaks *leaks = take(target->leaks);

	target->judging = nullptr;
	if (growth_is_news(&target->growth_log, leaks))
		log_later(target, "growth", json_object(), growth_describe, leaks);
	else
		leaks_put_later(ANY_OWNER, leaks);
}

static void scan_for_growth(struct target *target)
{
	target->leaks = growth_scan(&target->growth, target->watches->agent->core, target->job);
	if (!target->leaks)
		return;
	if (!target->baseline_logged)
		log_about(target, "baseline", json_object());
	target->baseline_logged = true;
	if (leaks_finish_soon(ANY_OWNER, target->leaks))
		on_growth_judged(target);
	else
		target->judging = core_after_naming(ANY_OWNER, on_growth_judged, target);
}

static void on_timer(evutil_socket_t fd, short what, void *argument)
{
	struct target *target = argument;
	uint64_t warm = target->growth.began_ns + target->growth.warm_up_ns, now = now_ns();

	(void)fd, (void)what;
	if (job_exceeded(target->job) && !target->breach_logged) {
		struct diagnosis *diagnosis = job_report_so_far(target->job)->diagnosis;

		if (diagnosis->budget.exceeded)
			log_breach(target, diagnosis);
	}
	if (now >= warm && target->watch->options.leaks && !target->judging)
		scan_for_growth(target);

	uint64_t next = now_ns() + (target->growth.pass ? 0 : target->watch->every_ns);

	timer_set_at(target->timer, now < warm && warm < next ? warm : next);
}

static struct series *series_for(struct watches *watches, const char *watch, const char *comm)
{
	auto_free char *command = text_clean(comm, strlen(comm));

	vec_foreach(series, &watches->series)
		if (!strcmp((*series)->watch, watch) && !strcmp((*series)->command, command))
			return *series;
	if (watches->series.count >= AGENT_SERIES_MAX && strcmp(command, "(other)") != 0)
		return series_for(watches, watch, "(other)");

	struct series *series = must(malloc(sizeof(*series)));

	*series = (struct series){ .watch = must(strdup(watch)), .command = take(command) };
	return *vec_push(&watches->series) = series;
}

/* With several hierarchies, the one that the watch asks about tells the most. */
static char *cgroup_of(const struct section *watch, const struct facts *facts)
{
	char *path = nullptr;

	vec_foreach(pattern, &watch->cgroups.list)
		path = path ?: facts_cgroup(facts, *pattern);
	return path ?: facts_cgroup(facts, "*");
}

static int target_start(struct watches *watches, const struct section *watch,
			const struct facts *facts, struct job *parent, struct target **result)
{
	if (!parent && watches->target_count == AGENT_TARGETS_MAX)
		return fail(ENOSPC, "at most %d cgroups are watched at once", AGENT_TARGETS_MAX);

	struct target *target = must(calloc(1, sizeof(*target)));
	struct core *core = watches->agent->core;
	auto_free char *cgroup = cgroup_of(watch, facts);
	const struct job_setup setup = {
		.kind = JOB_SIDECAR,
		.name = cgroup,
		.options = &watch->options,
		.style = JOB_LIGHT,
		.parent = parent,
		.owner = ANY_OWNER,
		.done = on_done,
		.context = target,
	};

	target->watches = watches;
	target->watch = watch;
	target->cgroups = must(strdup(facts->cgroups));
	target->identity = json_pack("{ss so so}", "watch", watch->name, "cgroup",
				     json_text(cgroup), "command", json_text(facts->comm));
	target->timer = must(evtimer_new(core->base, on_timer, target));
	TAILQ_INSERT_TAIL(&watches->targets, target, link);
	target->in_job = parent;
	watches->target_count += !parent;

	int error = agent_start_job(watches->agent, &setup, facts->uid, &target->job);

	if (error)
		target_free(take(target));
	*result = target;
	return error;
}

/* If the process ended meanwhile, its PID may have led to another, which must not stay. */
static int take_process(struct target *target, const struct facts *facts, int pidfd)
{
	struct agent *agent = target->watches->agent;

	if (job_setup_of(target->job)->parent)
		spans_give_up_threads(agent->spans, facts->self);

	int error = job_take_tree(target->job, facts->self, false);

	if (error || pidfd_is_alive(pidfd))
		return error;
	members_adopt(agent->core->engine, job_account(target->job), ADOPT_TREE, facts->self,
		      ADOPT_RELEASE);
	return 0;
}

static int adopt(struct watches *watches, const struct section *watch, const struct facts *facts,
		 int pidfd, struct job *parent)
{
	struct target *target;

	TAILQ_FOREACH(target, &watches->targets, link)
		if (target->watch == watch && !strcmp(target->cgroups, facts->cgroups) &&
		    job_setup_of(target->job)->parent == parent)
			/* One that is being killed must not take its own replacement along. */
			if (!job_exceeded(target->job) || watch->options.report_only)
				return take_process(target, facts, pidfd);

	int error = target_start(watches, watch, facts, parent, &target)
			    ?: take_process(target, facts, pidfd);

	if (error && target) {
		job_free(target->job);
		target_free(target);
	}
	if (error)
		return error;
	target->growth =
		(struct growth_check){ .began_ns = now_ns(), .warm_up_ns = watch->warm_up_ns };
	target->series = series_for(watches, watch->name, facts->comm);
	target->series->starts++;
	log_about(target, "adopted", json_pack("{si}", "pid", facts->self));
	timer_set_at(target->timer, 0);
	return 0;
}

static bool is_wanted(const struct watches *watches, const struct section *watch,
		      const struct facts *facts)
{
	/* runc's stub is about to become the container's command, and to take its name. */
	if (!strncmp(facts->comm, "runc:[", strlen("runc:[")))
		return false;
	if (!watch->commands.list.count && !strcmp(facts->cgroups, watches->own_cgroups))
		return false;
	return section_applies(watch, facts);
}

static void note_refusal(struct watches *watches, const struct section *watch, pid_t pid,
			 struct job *parent)
{
	struct client_job *client_job = client_job_of(parent);

	watches->agent->unwatched++;
	journal_write(watches->agent->journal, "not_adopted",
		      json_pack("{ss si so}", "watch", watch->name, "pid", pid, "error",
				json_text(failure())));
	/* Otherwise a client could escape the watch by using up its accounts or their depth. */
	if (client_job && options_kill(&watch->options)) {
		job_unmeasured(client_job->job, true,
			       "the job was ended, because the agent's watch '%s' could not adopt "
			       "process %d: %s",
			       watch->name, pid, failure());
		job_abort(client_job->job);
	}
}

static const struct section *matching_watch(const struct watches *watches,
					    const struct facts *facts)
{
	vec_foreach(watch, &watches->policy.sections)
		if (is_wanted(watches, *watch, facts))
			return *watch;
	return nullptr;
}

void watches_offer(struct watches *watches, const struct facts *facts, int pidfd)
{
	if (!watches || !watches->scan || watch_around(watches->agent->core, facts->self))
		return;

	struct core *core = watches->agent->core;
	struct job *parent = job_of(core, proc_by_pid(core->engine, facts->self).account);
	/* A watch adopts descendants too, but cannot take those that are in a job along. */
	const struct job *above = parent ? watch_around(core, facts->parent) : nullptr;
	const struct section *watch = above ? ((struct target *)job_setup_of(above)->context)->watch
					    : matching_watch(watches, facts);

	if (watch && adopt(watches, watch, facts, pidfd, parent) && pidfd_is_alive(pidfd))
		note_refusal(watches, watch, facts->self, parent);
}

static void on_found(void *watches, const struct facts *facts, int pidfd)
{
	watches_offer(watches, facts, pidfd);
}

/* Moves the section that says the same out of `from`. */
static struct section *take_unchanged(struct agent_policy *from, const struct section *section)
{
	vec_foreach(old, &from->sections)
		if (*old && !strcmp((*old)->text, section->text))
			return take(*old);
	return nullptr;
}

static bool has_watch_named(const struct agent_policy *policy, const char *name)
{
	vec_foreach(watch, &policy->sections)
		if (!strcmp((*watch)->name, name))
			return true;
	return false;
}

static void end_targets(struct watches *watches, const struct agent_policy *of)
{
	for (struct target *target = TAILQ_FIRST(&watches->targets), *next; target; target = next) {
		bool ends = false;

		next = TAILQ_NEXT(target, link);
		vec_foreach(watch, &of->sections)
			ends |= *watch == target->watch;
		if (ends)
			target_end(target, "detached");
	}
}

static void drop_series(struct watches *watches)
{
	for (size_t i = watches->series.count; i--;) {
		struct series *series = watches->series.items[i];

		if (has_watch_named(&watches->policy, series->watch))
			continue;
		watches->series.items[i] = watches->series.items[--watches->series.count];
		free(series->watch);
		free(series->command);
		free(series);
	}
}

int watches_set(struct watches *watches, struct agent_policy *policy)
{
	struct agent_policy old = watches->policy;
	size_t kept = 0;

	if (agent_policy_has_watch(policy) && !watches->scan) {
		watches->scan = scan_new(watches->agent->core, on_found, watches);
		if (!watches->scan)
			return -ENOENT;
	}
	watches->policy = (struct agent_policy){};
	vec_foreach(section, &policy->sections) {
		if ((*section)->kind != SECTION_WATCH) {
			policy->sections.items[kept++] = *section;
			continue;
		}
		*vec_push(&watches->policy.sections) =
			take_unchanged(&old, *section) ?: take(*section);
		section_free(*section);
	}
	policy->sections.count = kept;
	end_targets(watches, &old);
	agent_policy_free(&old);
	drop_series(watches);
	if (watches->policy.sections.count)
		scan_forget(watches->scan);
	else
		scan_free(take(watches->scan));
	return 0;
}

struct watches *watches_new(struct agent *agent)
{
	struct watches *watches = must(calloc(1, sizeof(*watches)));

	watches->agent = agent;
	watches->own_cgroups =
		procfs_read(AT_FDCWD, "/proc/self/cgroup", nullptr) ?: must(strdup(""));
	TAILQ_INIT(&watches->targets);
	return watches;
}

void watches_free(struct watches *watches)
{
	if (!watches)
		return;
	watches_set(watches, &(struct agent_policy){});
	vec_free(&watches->series);
	free(watches->own_cgroups);
	free(watches);
}

static void add_target(struct series *sum, const struct target *target)
{
	struct books books = job_books(target->job);

	sum->accounts++;
	sum->cpu_ns += books.cpu_ns;
	sum->wait_ns += books.wait_ns;
	counters_add(&sum->counters, &books.counters);
	sum->rss_bytes += books.rss_bytes;
	for (int kind = 0; kind < LEVEL_COUNT; kind++)
		sum->levels[kind] += books.levels[kind].live;
	for (size_t kind = 0; kind < GROWTH_KINDS; kind++)
		sum->growth[kind] += target->growth_log.grown[kind];
	sum->tallied |= target->growth_log.tallied;
}

void watches_each_series(const struct watches *watches,
			 void (*visit)(void *context, const struct series *series), void *context)
{
	vec_foreach(watch, &watches->policy.sections) {
		bool any = false;

		vec_foreach(series, &watches->series) {
			struct series sum = **series;
			const struct target *target;

			if (strcmp(sum.watch, (*watch)->name) != 0)
				continue;
			TAILQ_FOREACH(target, &watches->targets, link)
				if (target->series == *series)
					add_target(&sum, target);
			visit(context, &sum);
			any = true;
		}
		if (!any)
			visit(context, &(struct series){ .watch = (*watch)->name, .command = "" });
	}
}

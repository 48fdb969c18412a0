/* What a job makes of the programs that its members run: the scale, --release and --leaks-in. */
#include <string.h>

#include "base/procfs.h"
#include "base/text.h"
#include "base/glob.h"
#include "core/internal.h"

#define UNINSPECTED_MAX 256
#define RELEASED_MAX 1000

static void note_for_scale(struct job *job, uint64_t exe)
{
	vec_foreach(known, &job->execs.uninspected)
		if (*known == exe)
			return;
	*vec_push(&job->execs.uninspected) = exe;
	if (job->execs.uninspected.count >= UNINSPECTED_MAX)
		job_nudge(job);
}

static void note_for_patterns(struct job *job, const char *exe)
{
	const struct strings *patterns = &job->setup.options->leaks_in;

	for (size_t i = 0; exe && i < patterns->list.count; i++) {
		job->execs.matched =
			job->execs.matched ?: must(calloc(patterns->list.count, sizeof(bool)));
		job->execs.matched[i] =
			job->execs.matched[i] || glob_file(patterns->list.items[i], exe);
	}
}

void execs_note(struct job *job, const struct proc *proc)
{
	const struct options *options = job->setup.options;

	job->execs.by_others |= !may_see(job->setup.owner, proc->uid);
	if (!options->scale)
		note_for_scale(job, proc->exe);
	if (is_light(job) && options->limit[BUDGET_CPU])
		job_nudge(job);
	dumps_note_exec(job, catalog_file_path(job->core->engine, proc->exe));
	note_for_patterns(job, catalog_file_path(job->core->engine, proc->exe));
	if (options->release.list.count) {
		*vec_push(&job->execs.candidates) = *proc;
		job_nudge(job);
	}
}

static void raise_scale(struct job *job, double scale, char *reason)
{
	free(job->execs.scale_reason);
	job->execs.scale = scale;
	job->execs.scale_reason = reason;
	budgets_rescale(job);
}

static void on_inspected(void *context, struct instrumentation found, const char *path)
{
	struct job *job = context;

	if (found.scale > job->execs.scale && !job->budgets.exceeded)
		raise_scale(job, found.scale,
			    format_string("%s uses %s",
					  job->execs.by_others ? "a program" : basename(path),
					  found.name));
}

void execs_detect_scale(struct job *job)
{
	struct execs *execs = &job->execs;

	if (!execs->uninspected.count)
		return;
	core_inspect(job->core, job->setup.owner, execs->uninspected.items,
		     execs->uninspected.count, on_inspected, job);
	execs->uninspected.count = 0;
	work_finish(WORK_INSPECT);
}

double job_scale(struct job *job)
{
	struct job *parent = job->setup.parent;

	if (job->setup.options->scale || job->stopped)
		return job->execs.scale;
	engine_drain(job->core->engine);
	execs_detect_scale(job);
	if (parent && job_scale(parent) > job->execs.scale)
		raise_scale(job, parent->execs.scale,
			    parent->execs.scale_reason ? must(strdup(parent->execs.scale_reason))
						       : NULL);
	return job->execs.scale;
}

/* With a space between two arguments. */
static char *arguments_of(pid_t pid)
{
	auto_close int dir = procfs_open(pid);
	auto_free char *line = procfs_command_line(dir, NULL);

	return line && *line ? text_clean(line, strlen(line)) : NULL;
}

bool execs_release(struct job *job, const struct proc *proc)
{
	struct engine *engine = job->core->engine;
	const struct rules *rules = &job->setup.options->release;
	pid_t pid = (pid_t)proc->pid;
	struct proc live = proc_latest(engine, proc);

	if (!rules->list.count || !proc_is_member(engine, &live, job->account) ||
	    pid == job->command || pid == job->root || !may_see(job->setup.owner, live.uid))
		return false;

	auto_free char *arguments = arguments_of(pid);
	struct task_name name = proc_name(&live);
	const char *rule = rules_match_process(rules, name.comm,
					       catalog_file_path(engine, live.exe), arguments);

	if (!rule)
		return false;
	if (job->tree != job->account)
		members_adopt(engine, job->tree, ADOPT_TREE, pid, ADOPT_RELEASE);
	members_adopt(engine, job->account, ADOPT_TREE, pid, ADOPT_RELEASE);
	if (job->report->released.count < RELEASED_MAX)
		*vec_push(&job->report->released) = (struct process_note){ name, text_copy(rule) };
	idle_note_release(&job->idle, pid);
	if (job->setup.released)
		job->setup.released(job->setup.context, pid);
	return true;
}

void execs_step(struct job *job)
{
	struct execs *execs = &job->execs;

	vec_foreach(proc, &execs->candidates)
		execs_release(job, proc);
	execs->candidates.count = 0;
	if (execs->uninspected.count >= UNINSPECTED_MAX ||
	    (is_light(job) && job->budgets.limit[BUDGET_CPU]))
		execs_detect_scale(job);
}

void execs_judge_patterns(struct job *job)
{
	const struct strings *patterns = &job->setup.options->leaks_in;

	for (size_t i = 0; i < patterns->list.count; i++)
		if (!job->execs.matched || !job->execs.matched[i])
			job_unmeasured(job, true,
				       "--leaks-in '%s' matched no executable that was run",
				       patterns->list.items[i]);
}

void execs_free(struct execs *execs)
{
	vec_free(&execs->uninspected);
	vec_free(&execs->candidates);
	free(execs->matched);
	free(execs->scale_reason);
}

/* What a job makes of the programs that its members run: --release and --leaks-in. */
#include <string.h>

#include "base/procfs.h"
#include "base/text.h"
#include "base/glob.h"
#include "core/internal.h"

#define RELEASED_MAX 1000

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

	scale_note_exec(job, proc);
	dumps_note_exec(job, catalog_file_path(job->core->engine, proc->exe));
	note_for_patterns(job, catalog_file_path(job->core->engine, proc->exe));
	if (options->release.list.count) {
		*vec_push(&job->execs.candidates) = *proc;
		job_nudge(job);
	}
}

/* With a space between two arguments. */
static char *arguments_of(pid_t pid)
{
	auto_close int dir = procfs_open(pid);
	auto_free char *line = procfs_command_line(dir, nullptr);

	return line && *line ? text_clean(line, strlen(line)) : nullptr;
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
	struct task_name name = member_name(engine, &live);
	const char *rule = rules_match_process(rules, name.comm,
					       catalog_file_path(engine, live.exe), arguments);

	if (!rule)
		return false;
	if (job->tree != job->account)
		members_adopt(engine, job->tree, ADOPT_TREE, pid, ADOPT_RELEASE);
	members_adopt(engine, job->account, ADOPT_TREE, pid, ADOPT_RELEASE);
	if (job->report->released.count < RELEASED_MAX)
		*vec_push(&job->report->released) =
			(struct process_note){ name, .text = text_copy(rule) };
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
	vec_free(&execs->candidates);
	free(execs->matched);
}

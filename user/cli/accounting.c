#include "cli/accounting.h"

#include "base/script.h"

#include <string.h>

static void on_done(void *context, struct job *job)
{
	(void)job;
	event_base_loopbreak(((struct accounting *)context)->core->base);
}

int accounting_start(struct accounting *accounting, const struct job_setup *wanted)
{
	struct engine_setup engine = engine_setup_for(&accounting->options);
	struct job_setup setup = *wanted;

	engine.one_command =
		setup.kind == JOB_RUN && !engine.cgroups && !accounting->options.release.list.count;
	/* Before the load, which is most of a short run. A command has been forked already. */
	core_make_urgent();

	int error = core_open(&accounting->core, &engine);

	if (error)
		return error;
	setup.options = &accounting->options;
	setup.owner = ANY_OWNER;
	setup.done = on_done;
	setup.context = accounting;
	return job_start(accounting->core, &setup, &accounting->job);
}

int accounting_follow_cgroups(struct accounting *accounting)
{
	int error = 0;

	vec_foreach(path, &accounting->options.also_cgroups.list)
		error = error ?: job_take_cgroup(accounting->job, *path);
	return error;
}

int accounting_report(struct accounting *accounting)
{
	if (accounting->options.limit[BUDGET_CPU])
		job_detect_scale(accounting->job);
	work_finish(WORK_INSPECT);
	job_stop(accounting->job);
	/* The loop has ended, so this thread can wait for the stacks to be named. */
	work_finish(WORK_REPORT);

	auto_report struct report *report = job_take_report(accounting->job);

	report_finish(report);
	return outputs_report(accounting->outputs, report);
}

void accounting_free(struct accounting *accounting)
{
	job_free(accounting->job);
	core_close(accounting->core);
	outputs_free(accounting->outputs);
	options_free(&accounting->options);
}

char *command_name(const struct options *options, char **argv)
{
	return options->all_arguments ? command_line(argv) : command_line_brief(argv);
}

#include "base/error.h"
#include "cli/accounting.h"
#include "cli/commands.h"
#include "cli/remote.h"
#include "launch/launch.h"
#include "spans/spans.h"

static const char usage[] =
	"Usage: bursar run [options] -- COMMAND [ARGUMENT...]\n\n"
	"Runs a command, accounts for it and all that it starts, and ends them if they go over a\n"
	"budget. Exits 124 over a budget, 123 for a leak, 125 for its own errors, else as the "
	"command.\nIt needs no sudo where 'bursar serve' runs.\n";

static const char examples[] =
	"  sudo bursar run -- make -j2                            what did it use?\n"
	"  sudo bursar run --cpu 30s --blocked 10s -- make check  stop a loop or a hang\n"
	"  sudo bursar run --leaks --json report.json -- ./tests  leaks, with their lines\n";

struct run {
	struct accounting accounting;
	struct launch *launch;
	struct server *server;
	struct spans *spans;
};

static void on_ended(void *context, int status)
{
	job_command_ended(((struct run *)context)->accounting.job, status);
}

static void on_interrupted(void *context, int signal)
{
	job_interrupted(((struct run *)context)->accounting.job, signal);
}

static void on_released(void *context, pid_t pid)
{
	launch_spare(((struct run *)context)->launch, pid);
}

static void on_unguarded(void *context)
{
	struct accounting *accounting = &((struct run *)context)->accounting;

	if (options_kill(&accounting->options))
		job_unguarded(accounting->job);
}

static int serve_spans(struct run *run)
{
	struct core *core = run->accounting.core;

	run->server = server_new(core->base, NULL);
	if (!run->server)
		return -EIO;
	run->spans = spans_new(core, run->server);
	server_set_gate(run->server, spans_admit, run->spans);
	return 0;
}

static int run_here(struct run *run, const char *name)
{
	struct accounting *accounting = &run->accounting;
	struct job_setup setup = { .kind = "run", .name = name, .released = on_released };
	struct launch_listener listener = { on_ended, on_interrupted, on_unguarded, run };
	int error = accounting_start(accounting, &setup);

	error = error ?: job_take_command(accounting->job, launch_command(run->launch));
	error = error ?: accounting_follow_cgroups(accounting);
	error = error ?: serve_spans(run);
	error = error
			?: launch_go(run->launch, accounting->core->base,
				     server_address(run->server), &listener);
	if (error)
		return error;
	event_base_dispatch(accounting->core->base);
	spans_close(run->spans, accounting->job);
	/* What the books had no room for is still the guardian's descendant. */
	if (job_exceeded(accounting->job) && options_kill(&accounting->options) &&
	    job_books(accounting->job).lost[LOST_TASKS])
		launch_kill(run->launch);
	launch_free(take(run->launch));
	return accounting_report(accounting);
}

static int run_command(struct run *run, char **command)
{
	struct accounting *accounting = &run->accounting;
	const char *agent = remote_agent();
	auto_free char *name = command_line(command);
	json_auto_t *report = NULL;
	int error = outputs_open(&accounting->outputs, &accounting->options);

	error = error ?: launch_prepare(&run->launch, command, &accounting->options);
	if (error || !agent)
		return error ?: run_here(run, name);
	return remote_run(agent, take(run->launch), &accounting->options, command, &report)
		       ?: accounting_publish(accounting, report);
}

int command_run(int argc, char **argv)
{
	struct run run = { 0 };
	struct options *options = &run.accounting.options;

	options_init(options, FOR_RUN);

	int status = options_parse(options, FOR_RUN, argc, argv, usage, examples);

	if (status == argc)
		status = fail(EINVAL, "no command to run; give it after '--'");
	else if (status > 0)
		status = run_command(&run, argv + status);
	launch_free(run.launch);
	server_free(run.server);
	spans_free(run.spans);
	accounting_free(&run.accounting);
	return status;
}

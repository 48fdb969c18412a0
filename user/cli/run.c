#include "cli/run.h"

#include "base/error.h"
#include "cli/commands.h"
#include "cli/remote.h"
#include "launch/launch.h"
#include "spans/spans.h"

static const char usage[] =
	"Usage: bursar run [options] -- COMMAND [ARGUMENT...]\n\n"
	"Runs a command, accounts for it and all that it starts, and ends them if they go over a\n"
	"budget. Exits 124 over a budget, 123 for a leak, 125 for its own errors, else as the "
	"command.\nThe books need root: with --sudo, the command still runs as you, in your "
	"environment.\n"
	"Where 'bursar serve' runs, no sudo is needed.\n";

static const char examples[] =
	"  bursar run --sudo -- make -j2                            what did it use?\n"
	"  bursar run --sudo --cpu 30s --blocked 10s -- make check  stop a loop or a hang\n"
	"  bursar run --sudo --leaks --json report.json -- ./tests  leaks, with their lines\n";

struct local {
	struct run run;
	struct launch *launch;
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
	launch_spare(((struct local *)context)->launch, pid);
}

static void on_unguarded(void *context)
{
	struct accounting *accounting = &((struct run *)context)->accounting;

	if (options_kill(&accounting->options))
		job_unguarded(accounting->job);
}

int run_open(struct run *run, const char *name, pid_t command, const char *address,
	     void (*released)(void *context, pid_t pid))
{
	struct accounting *accounting = &run->accounting;
	struct job_setup setup = { .kind = JOB_RUN, .name = name, .released = released };
	int error = accounting_start(accounting, &setup);

	error = error ?: job_take_command(accounting->job, command);
	error = error ?: accounting_follow_cgroups(accounting);
	if (error)
		return error;
	run->server = server_new(accounting->core->base, address);
	if (!run->server)
		return -EIO;
	server_list_as_run(run->server);
	run->spans = spans_new(accounting->core, run->server);
	server_set_gate(run->server, spans_admit, run->spans);
	return 0;
}

bool run_wait(struct run *run)
{
	struct accounting *accounting = &run->accounting;

	event_base_dispatch(accounting->core->base);
	spans_close(run->spans, accounting->job);
	return options_kill(&accounting->options) && job_books(accounting->job).lost[LOST_TASKS];
}

void run_free(struct run *run)
{
	server_free(run->server);
	spans_free(run->spans);
	accounting_free(&run->accounting);
}

static int run_here(struct local *local, char **command)
{
	struct accounting *accounting = &local->run.accounting;
	struct launch_listener listener = { on_ended, on_interrupted, on_unguarded, local };
	auto_free char *name = command_name(&accounting->options, command);
	auto_free char *address = server_fresh_address();
	int error = launch_prepare(&local->launch, command, &accounting->options, address);

	error = error
			?: run_open(&local->run, name, launch_command(local->launch), address,
				    on_released);
	if (error)
		return error;
	launch_go(local->launch, accounting->core->base, address, &listener);
	if (run_wait(&local->run))
		launch_kill(local->launch);
	launch_free(take(local->launch));
	return accounting_report(accounting);
}

static int run_command(struct local *local, char **command)
{
	struct accounting *accounting = &local->run.accounting;
	auto_saved struct saved_report report = {};
	int error = outputs_open(&accounting->outputs, &accounting->options);

	if (error || !remote_is_needed(&accounting->options))
		return error ?: run_here(local, command);
	return remote_run(&accounting->options, command, &report)
		       ?: outputs_write(accounting->outputs, report.json) ?: report.judgement.exit_status;
}

int command_run(int argc, char **argv)
{
	struct local local = {};
	struct options *options = &local.run.accounting.options;

	options_init(options, FOR_RUN);

	int status = options_parse(options, FOR_RUN, argc, argv, usage, examples);

	if (status == argc)
		status = fail(EINVAL, "no command to run; give it after '--'");
	else if (status > 0)
		status = run_command(&local, argv + status);
	launch_free(local.launch);
	run_free(&local.run);
	return status;
}

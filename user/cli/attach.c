#include "base/clock.h"
#include "base/error.h"
#include "cli/accounting.h"
#include "cli/commands.h"
#include "launch/oom_score.h"
#include "launch/signals.h"

static const char usage[] =
	"Usage: bursar attach --pid N | --cgroup PATH [options]\n\n"
	"Accounts for a process tree or a cgroup that already runs, until it ends, --for is up or\n"
	"bursar is interrupted. Budgets count from the attach. Nothing is signalled unless one is\n"
	"exceeded.\n";

static const char examples[] =
	"  sudo bursar attach --pid 4242 --for 30s        is it starved, and by whom?\n"
	"  sudo bursar attach --cgroup /sys/fs/cgroup/ci/job-41 --cpu 10m\n"
	"  sudo bursar attach --pid $PPID --spare-root --cpu 30m --json job.json &\n";

static void on_signal(void *context, const struct signalfd_siginfo *info)
{
	struct accounting *accounting = context;

	job_interrupted(accounting->job, (int)info->ssi_signo);
	event_base_loopbreak(accounting->core->base);
}

static int take_target(struct accounting *accounting)
{
	const struct options *options = &accounting->options;

	if (options->cgroup)
		return job_take_cgroup(accounting->job, options->cgroup);
	return job_take_tree(accounting->job, options->pid, options->spare_root);
}

static int attach(struct accounting *accounting, struct signals *signals)
{
	const struct options *options = &accounting->options;
	auto_free char *name = options->cgroup ? format_string("cgroup %s", options->cgroup)
					       : format_string("pid %d", options->pid);
	struct job_setup setup = { .kind = JOB_ATTACH, .name = name };
	struct timeval patience = to_timeval(options->for_ns);
	int error = outputs_open(&accounting->outputs, options);

	signals_block(signals, (int[]){ SIGHUP, SIGINT, SIGQUIT, SIGTERM, 0 });
	error = error ?: accounting_start(accounting, &setup);
	error = error ?: take_target(accounting);
	error = error ?: accounting_follow_cgroups(accounting);
	error = error ?: signals_watch(signals, accounting->core->base, on_signal, accounting);
	if (error)
		return error;
	if (!options->quiet)
		warn_user("attached to %s", name);
	if (options->for_ns)
		event_base_loopexit(accounting->core->base, &patience);
	event_base_dispatch(accounting->core->base);
	/* A kill that has begun is finished, grace and all. */
	while (job_is_killing(accounting->job))
		event_base_dispatch(accounting->core->base);
	return accounting_report(accounting);
}

int command_attach(int argc, char **argv)
{
	struct accounting accounting = {};
	struct signals signals = {};

	options_init(&accounting.options, FOR_ATTACH);
	oom_score_set_own(OOM_LAST);

	int status = options_parse(&accounting.options, FOR_ATTACH, argc, argv, usage, examples);

	if (status > 0 && status < argc)
		status = fail(EINVAL, "attach takes no command; did you mean --pid %s?",
			      argv[status]);
	else if (status > 0 && !accounting.options.pid && !accounting.options.cgroup)
		status = fail(EINVAL, "say what to attach to, with --pid or --cgroup");
	else if (status > 0)
		status = attach(&accounting, &signals);
	signals_free(&signals);
	accounting_free(&accounting);
	return status;
}

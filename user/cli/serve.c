#include <string.h>

#include "base/locate.h"
#include "base/error.h"
#include "cli/commands.h"
#include "config/flags.h"
#include "agent/agent.h"
#include "agent/policy.h"

static const char usage[] =
	"Usage: bursar serve [options]\n\n"
	"Stays resident, so that 'bursar run', spans and libbursar work without sudo and under\n"
	"the operator's budgets, and watches the processes that its policy names. It logs JSON\n"
	"lines on stdout. HUP reloads the policy; TERM waits for the running jobs, then exits.";

static const char examples[] = "  sudo bursar serve\n"
			       "  bursar serve --sidecar --policy watch.ini --listen 0.0.0.0:9749";

static const char *or_none(const char *given, const char *otherwise)
{
	return !given ? otherwise : strcmp(given, "none") != 0 ? given : nullptr;
}

/* These two mean what they mean to `run`. */
static int read_engine_options(struct agent_setup *setup, const char *fd_source,
			       const char *capacity)
{
	struct options options;
	int error = 0;

	options_init(&options, FOR_RUN);
	if (fd_source && *fd_source)
		error = options_set(&options, FOR_RUN, "fd-source", fd_source);
	if (!error && capacity)
		error = options_set(&options, FOR_RUN, "capacity", capacity);
	setup->fd_source = options.fd_source;
	setup->capacity = options.capacity;
	return error;
}

static int check_policy(const char *path)
{
	struct agent_policy policy;
	int error = agent_policy_read(&policy, path);

	agent_policy_free(&policy);
	return error;
}

int command_serve(int argc, char **argv)
{
	char *policy = nullptr, *socket = nullptr, *listen = nullptr, *sidecar = nullptr;
	char *fd_source = nullptr, *capacity = nullptr, *check = nullptr, *take_over = nullptr;
	const struct flag flags[] = {
		{ "policy", "FILE", "budgets and watches (default " AGENT_POLICY ", if any)",
		  &policy },
		{ "check", nullptr, "only say whether the policy is sound", &check },
		{ "socket", "PATH", "where clients connect (default " AGENT_SOCKET ")", &socket },
		{ "take-over", nullptr,
		  "take the socket from a running agent, which keeps its jobs", &take_over },
		{ "listen", "IP:PORT", "/metrics and /healthz, or none (default " AGENT_LISTEN ")",
		  &listen },
		{ "sidecar", nullptr, "no socket; with no [watch], watch every other container",
		  &sidecar },
		{ "capacity", "N", "how many live threads can be followed (default 16384)",
		  &capacity },
		{ "fd-source", "HOW", "which hooks see fds: auto, fentry or syscall", &fd_source },
		{},
	};
	int first = flags_parse(flags, argc, argv, usage, examples);

	if (first <= FLAGS_HELP_SHOWN)
		return first;
	if (first < argc)
		return fail(EINVAL, "serve takes no operand; for a policy, write --policy %s",
			    argv[first]);

	const char *usual_policy = access(AGENT_POLICY, F_OK) ? nullptr : AGENT_POLICY;
	const char *usual_socket = sidecar ? nullptr : agent_address();
	struct agent_setup setup = {
		.policy = policy ?: usual_policy,
		.socket = socket ?: usual_socket,
		.take_over = take_over,
		.listen = or_none(listen, AGENT_LISTEN),
		.sidecar = sidecar,
	};

	if (check)
		return check_policy(policy ?: AGENT_POLICY);
	if (setup.socket && (!*setup.socket || *setup.socket == '@'))
		return fail(EINVAL,
			    "the agent's socket must be a path: anyone can take an abstract name");
	return read_engine_options(&setup, fd_source ?: getenv("BURSAR_FD_SOURCE"), capacity)
		       ?: agent_serve(&setup);
}

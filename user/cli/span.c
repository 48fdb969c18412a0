#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/call.h"
#include "base/error.h"
#include "cli/commands.h"
#include "view/fields.h"
#include "view/outputs.h"
#include "view/views.h"

static const char usage[] =
	"Usage: bursar span NAME [options] -- COMMAND [ARG...]\n\n"
	"Runs a command as one named span of the `bursar run` above it, with budgets of its own\n"
	"and a check for leaked fds and processes (--leaks=none turns that off). It needs no\n"
	"privileges, and prints a summary only if something is wrong. Outside a run the command\n"
	"runs unchecked, or not at all if BURSAR_REQUIRE is set.\n";

static const char examples[] = "  bursar span migrate --cpu 10s --blocked 5s -- ./migrate\n"
			       "  bursar span checkout --window 5s -- ./checkout-test\n";

static const int passed_on[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };

struct child {
	pid_t pid;
	int gate; /* a byte lets it exec; its closing ends it */
};

static int exec_command(char **command)
{
	execvp(command[0], command);

	int error = errno;

	warn_user("cannot run %s: %s", command[0], strerror(error));
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static int run_unchecked(const char *name, char **command)
{
	if (socket_required())
		return fail(ENOTCONN, "not under `bursar run`, and BURSAR_REQUIRE is set");
	warn_user("the span %s is not checked, because this is not under `bursar run`", name);
	return exec_command(command);
}

/* From here on the signals of `awaited` are blocked, in the parent alone. */
static int fork_child(struct child *child, char **command, const sigset_t *awaited)
{
	sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
	sigset_t before;
	int gate[2];
	char go;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate))
		return fail_errno("cannot make a socket pair");
	sigprocmask(SIG_BLOCK, awaited, &before);
	*child = (struct child){ fork(), gate[1] };
	if (!child->pid) {
		close(gate[1]);
		signal(SIGCHLD, on_child);
		sigprocmask(SIG_SETMASK, &before, NULL);
		_exit(read(gate[0], &go, 1) == 1 ? exec_command(command) : EXIT_OWN_ERROR);
	}

	int error = child->pid < 0 ? fail_errno("cannot fork") : 0;

	close(gate[0]);
	if (error)
		close(gate[1]);
	return error;
}

/* What the terminal sends has reached the child already. */
static int await_child(pid_t pid, const sigset_t *awaited)
{
	siginfo_t info;
	int status = 0;

	while (!waitpid(pid, &status, WNOHANG))
		if (sigwaitinfo(awaited, &info) > 0 && info.si_signo != SIGCHLD &&
		    info.si_code != SI_KERNEL)
			kill(pid, info.si_signo);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int ask(int fd, const struct wire_line *request, struct reply *reply)
{
	int error = call(fd, request, reply);

	return error ? fail(-error, "%s", reply->problem) : 0;
}

static int begin(const char *address, const struct options *options, pid_t child)
{
	struct settings settings = options_export(options, FOR_SPAN);
	auto_wire struct wire_line request = wire_start("begin");
	auto_reply struct reply reply = { 0 };
	auto_close int fd = call_connect(address, &reply);

	wire_add_integer(&request, "child", child);
	vec_foreach(setting, &settings.list)
		wire_add(&request, setting->name, setting->value);
	settings_free(&settings);
	if (fd < 0)
		return fail(-fd, "%s", reply.problem);
	return ask(fd, &request, &reply) ?: take_fd(&fd);
}

static int end(int fd, int status, json_t **report)
{
	auto_wire struct wire_line request = wire_start("end report");
	auto_reply struct reply reply = { 0 };

	wire_add_integer(&request, "status", status);

	int error = ask(fd, &request, &reply);

	if (error)
		return error;
	*report = json_loads(wire_get(&reply.message, "report") ?: "", 0, NULL);
	return *report ? 0 : fail(EPROTO, "bursar sent no report for this span");
}

static int run_checked(const char *address, const struct options *options, char **command,
		       json_t **report)
{
	struct child child;
	sigset_t awaited;

	sigemptyset(&awaited);
	sigaddset(&awaited, SIGCHLD);
	for (size_t i = 0; i < ARRAY_SIZE(passed_on); i++)
		sigaddset(&awaited, passed_on[i]);

	int error = fork_child(&child, command, &awaited);

	if (error)
		return error;

	auto_close int fd = begin(address, options, child.pid);

	if (fd >= 0)
		send(child.gate, "", 1, MSG_NOSIGNAL);
	close(child.gate);

	int status = await_child(child.pid, &awaited);

	/* Waiting for leftovers can be interrupted. */
	sigprocmask(SIG_UNBLOCK, &awaited, NULL);
	return fd < 0 ? fd : end(fd, status, report);
}

static int run(struct options *options, char **command)
{
	const char *address = socket_found();
	json_auto_t *report = NULL;
	struct outputs *outputs;

	if (!address)
		return run_unchecked(options->name, command);

	bool quiet = options->quiet;

	options->quiet = true;

	int status = outputs_open(&outputs, options);

	if (status)
		return status;
	status = run_checked(address, options, command, &report) ?: outputs_write(outputs, report);
	outputs_free(outputs);
	if (status)
		return status;
	if (!quiet && span_failed(report) && !text_is(report, "verdict", "failed"))
		view_text(stderr, report);
	return (int)number(report, "exit_status");
}

int command_span(int argc, char **argv)
{
	bool named = argc > 1 && *argv[1] != '-';
	struct options options;

	options_init(&options, FOR_SPAN);

	int status = named ? options_set(&options, FOR_SPAN, "name", argv[1]) : 0;

	if (named) {
		argv[1] = argv[0];
		argv++, argc--;
	}
	status = status ?: options_parse(&options, FOR_SPAN, argc, argv, usage, examples);
	if (status > 0 && (!options.name || status == argc))
		status = fail(EINVAL, "give a name and a command: bursar span NAME -- COMMAND");
	else if (status > 0)
		status = run(&options, argv + status);
	options_free(&options);
	return status;
}

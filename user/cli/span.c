#include <poll.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/error.h"
#include "base/locate.h"
#include "base/status.h"
#include "cli/commands.h"
#include "cli/known.h"
#include "launch/descendants.h"
#include "launch/relay.h"
#include "view/load.h"
#include "view/outputs.h"
#include "view/views.h"

static const char usage[] =
	"Usage: bursar span NAME [options] -- COMMAND [ARG...]\n\n"
	"Runs a command as one named span of the `bursar run` above it, with budgets of its own\n"
	"and a check for leaked fds and processes (--leaks=none turns that off). It needs no\n"
	"privileges, and prints a summary only if something is wrong. Outside a run it uses the\n"
	"agent; with none, the command runs unchecked, or not at all if BURSAR_REQUIRE is set.\n";

static const char examples[] = "  bursar span migrate --cpu 10s --blocked 5s -- ./migrate\n"
			       "  bursar span checkout --window 5s -- ./checkout-test\n";

struct child {
	pid_t pid;
	int gate;     /* a byte lets it exec; its closing ends it */
	int status;   /* -1 until it is reaped */
	bool is_only; /* no child is from before our exec, so all descendants are the span's */
	struct relay *relay;
	struct event_base *base;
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

static int fork_child(struct child *child, char **command)
{
	struct inherited inherited = relay_block_signals();
	int gate[2];
	char go;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate))
		return fail_errno("cannot make a socket pair");

	bool childless = waitid(P_ALL, 0, &(siginfo_t){}, WEXITED | WNOHANG | WNOWAIT | __WALL);

	*child = (struct child){ fork(), gate[1], -1, .is_only = childless };
	if (!child->pid) {
		close(gate[1]);
		relay_restore(&inherited);
		_exit(read(gate[0], &go, 1) == 1 ? exec_command(command) : EXIT_OWN_ERROR);
	}

	int error = child->pid < 0 ? fail_errno("cannot fork")
				   : relay_new(&child->relay, child->pid, 0);

	close(gate[0]);
	if (error)
		close(gate[1]);
	return error;
}

static void reap(void *context)
{
	struct child *child = context;
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
		if (pid != child->pid || !child->relay)
			continue;
		if (!WIFSTOPPED(status)) {
			child->status = shell_status(status);
			event_base_loopbreak(child->base);
		}
		relay_command_changed(child->relay, status);
	}
}

static void on_signal(void *child, int signal)
{
	if (signal == SIGCHLD)
		reap(child);
}

static void on_hangup(evutil_socket_t fd, short what, void *base)
{
	(void)fd, (void)what;
	event_base_loopbreak(base);
}

/* Returns early if bursar hangs up on `link`, which may be -1. */
static void await_child(struct child *child, int link)
{
	child->base = must(event_base_new());
	if (link >= 0)
		event_base_once(child->base, link, EV_READ, on_hangup, child->base, nullptr);
	relay_start(child->relay, child->base, on_signal, child);
	event_base_dispatch(child->base);
	relay_free(take(child->relay));
	event_base_free(take(child->base));
}

static int ask(int fd, const struct wire_line *request, struct reply *reply)
{
	int error = call(fd, request, reply);

	return error ? fail(-error, "%s", reply->problem) : 0;
}

/* Adds the id that bursar gives the file. */
static int add_known(int fd, const struct known *known, struct wire_line *begin)
{
	auto_wire struct wire_line request = wire_start("known");
	auto_reply struct reply reply = {};

	wire_add(&request, "name", known->name);

	int error = known_send(fd, known, &reply) ?: call(fd, &request, &reply);

	if (error)
		return fail(-error, "%s", reply.problem);
	wire_add(begin, "known", wire_get(&reply.message, "id"));
	return 0;
}

static int begin(const char *address, const struct options *options, pid_t child)
{
	struct settings settings = options_export(options, FOR_SPAN);
	auto_wire struct wire_line request = wire_start("begin");
	auto_reply struct reply reply = {};
	auto_close int fd = socket_connect(address, &reply);

	wire_add_integer(&request, "child", child);
	vec_foreach(setting, &settings.list)
		if (strcmp(setting->name, "known"))
			wire_add(&request, setting->name, setting->value);
	settings_free(&settings);
	if (fd < 0)
		return fail(-fd, "%s", reply.problem);
	return (options->known ? add_known(fd, options->known, &request) : 0) ?: ask(fd, &request, &reply) ?: take_fd(&fd);
}

static int end(int fd, int status, struct saved_report *report)
{
	auto_wire struct wire_line request = wire_start("end report");
	auto_reply struct reply reply = {};

	wire_add_integer(&request, "status", status);

	int error = ask(fd, &request, &reply);

	if (error)
		return error;
	return report_parse(wire_get(&reply.message, "report") ?: "", report)
		       ? fail(EPROTO, "bursar sent no report for this span")
		       : 0;
}

/* Whether the command must not outlive bursar. An agent's policy has the last word. */
static bool stops_on_loss(int fd, const char *address, const struct options *options)
{
	auto_wire struct wire_line request = wire_start("terms");
	auto_reply struct reply reply = {};

	if (*address != '@')
		call(fd, &request, &reply);
	return wire_get(&reply.message, "stop-on-loss") ||
	       (options_kill(options) && !wire_get(&reply.message, "continue-on-loss"));
}

static bool has_hung_up(int fd)
{
	return poll(&(struct pollfd){ fd, POLLRDHUP, 0 }, 1, 0) > 0;
}

static int stop_child(struct child *child)
{
	if (child->status < 0)
		kill(child->pid, SIGKILL);
	if (child->is_only)
		warn_of_survivors(descendants_kill(nullptr, reap, child));
	return fail(ECONNRESET, "bursar went away, so the span's command was ended before its "
				"budgets could lapse");
}

static int run_checked(const char *address, const struct options *options, char **command,
		       struct saved_report *report)
{
	struct child child = {};
	int error = fork_child(&child, command);

	if (error)
		return error;

	auto_close int fd = begin(address, options, child.pid);
	bool guards = fd >= 0 && stops_on_loss(fd, address, options);

	if (guards && child.is_only)
		prctl(PR_SET_CHILD_SUBREAPER, 1);
	if (fd >= 0)
		send(child.gate, "", 1, MSG_NOSIGNAL);
	close(child.gate);
	await_child(&child, guards ? fd : -1);
	if (child.status < 0)
		return stop_child(&child);
	/* Waiting for leftovers can be interrupted. */
	relay_allow_interrupts();
	error = fd < 0 ? fd : end(fd, child.status, report);
	reap(&child);
	return error && guards && has_hung_up(fd) ? stop_child(&child) : error;
}

static int run(struct options *options, char **command)
{
	const char *address = socket_found();
	auto_saved struct saved_report report = {};
	struct outputs *outputs;

	if (!address)
		return run_unchecked(options->name, command);

	bool quiet = options->quiet;

	options->quiet = true;

	int status = outputs_open(&outputs, options);

	if (status)
		return status;
	status = run_checked(address, options, command, &report)
			 ?: outputs_write(outputs, report.json);
	outputs_free(outputs);
	if (status)
		return status;
	if (!quiet && report.judgement.verdict != VERDICT_OK &&
	    report.judgement.verdict != VERDICT_FAILED)
		view_text(stderr, report.json);
	return report.judgement.exit_status;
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

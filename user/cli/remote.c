#include "cli/remote.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "base/locate.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/script.h"
#include "base/message.h"
#include "base/procfs.h"
#include "cli/accounting.h"
#include "cli/known.h"
#include "cli/sudo.h"
#include "kernel/probe.h"
#include "launch/launch.h"
#include "report/json.h"
#include "socket/server.h"

#define LINE_SENT_MAX 4096
#define TIMEOUT_SECONDS 60

struct remote {
	struct launch *launch;
	const struct options *options;
	struct event_base *base;
	struct event *news;
	int fd;
	const char *keeper; /* of the books, as messages name it */
	pid_t helper;	    /* under --sudo, or 0 */
	int report_file;    /* which the helper fills, or -1 */
	char *socket;	    /* for the command */
	bool stop_on_loss, lost;
	int status; /* -1 until the command has ended */
	unsigned survivors;
	struct saved_report *report;
};

/* Capabilities that come from a user namespace load no BPF program. */
static bool is_in_user_namespace(void)
{
	auto_free char *map = procfs_read(AT_FDCWD, "/proc/self/uid_map", nullptr);

	return map && !strstr(map, " 4294967295\n");
}

/* Inside a job that is its own agent, which may be draining. A local run's name is abstract. */
const char *remote_agent(void)
{
	if (!probe_capabilities() && !is_in_user_namespace())
		return nullptr;

	const char *above = socket_above();

	return above && *above == '/' && !access(above, F_OK) ? above : agent_found();
}

bool remote_is_needed(const struct options *options)
{
	return remote_agent() || (options->sudo && probe_capabilities());
}

/* A failure shows as the connection's end. */
static void notify(struct remote *remote, const struct wire_line *line)
{
	auto_reply struct reply unused = {};

	if (!remote->lost)
		call_send(remote->fd, line, &unused);
}

static void tell_number(struct remote *remote, const char *key, int number)
{
	auto_wire struct wire_line line = wire_start("tell");

	wire_add_integer(&line, key, number);
	notify(remote, &line);
}

static void await_news(struct remote *remote)
{
	auto_wire struct wire_line line = wire_start("await");

	notify(remote, &line);
}

static void on_ended(void *context, int status)
{
	struct remote *remote = context;

	remote->status = status;
	tell_number(remote, "status", status);
	if (remote->lost)
		event_base_loopbreak(remote->base);
}

static void on_interrupted(void *remote, int signal)
{
	tell_number(remote, "interrupted", signal);
}

static void on_unguarded(void *context)
{
	struct remote *remote = context;

	if (options_kill(remote->options) || remote->stop_on_loss)
		tell_number(remote, "unguarded", 1);
}

static void on_loss(struct remote *remote)
{
	remote->lost = true;
	event_del(remote->news);
	if (remote->stop_on_loss)
		remote->survivors = launch_kill(remote->launch);
	else
		warn_user("%s has gone; the command runs on, unaccounted", remote->keeper);
	if (remote->stop_on_loss || remote->status >= 0)
		event_base_loopbreak(remote->base);
}

static void on_news(evutil_socket_t fd, short what, void *context)
{
	struct remote *remote = context;
	auto_reply struct reply reply = {};
	int64_t number;

	(void)what;
	call_receive(fd, &reply);
	if (!wire_integer(wire_get(&reply.message, "released"), &number)) {
		if (number)
			launch_spare(remote->launch, (pid_t)number);
		await_news(remote);
		return;
	}
	if (wire_get(&reply.message, "report-written")) {
		auto_free char *path = format_string("/proc/self/fd/%d", remote->report_file);

		report_load(path, remote->report);
	} else {
		report_parse(wire_get(&reply.message, "report") ?: "", remote->report);
	}
	if (!remote->report->json) {
		on_loss(remote);
		return;
	}
	if (wire_get(&reply.message, "kill-rest"))
		launch_kill(remote->launch);
	event_base_loopbreak(remote->base);
}

static void add_settings(struct wire_line *request, struct settings settings)
{
	vec_foreach(setting, &settings.list)
		wire_add(request, setting->name, setting->value);
	settings_free(&settings);
}

/* The agent's own name is in the same folder, wherever that is mounted here. */
static char *path_beside(const char *path, const char *name)
{
	return format_string("%.*s%s", (int)(basename(path) - path), path, name ?: "");
}

static void read_terms(struct remote *remote, const struct wire_message *terms)
{
	remote->stop_on_loss = wire_get(terms, "stop-on-loss");
	if (remote->stop_on_loss)
		launch_guard(remote->launch, true);
	wire_foreach(field, terms)
		if (!strcmp(field->key, "lowered") && field->value && !remote->options->quiet)
			warn_user("the agent's policy allows less than was asked for: %s",
				  field->value);
}

static int connect_to_agent(const char *agent, const struct options *options)
{
	struct settings privileged = options_export_privileged(options);
	const char *name = privileged.list.count ? privileged.list.items->name : nullptr;
	auto_reply struct reply reply = {};

	settings_free(&privileged);
	if (name)
		return fail(EPERM,
			    "--%s needs privileges, which the agent does not lend; add --sudo",
			    name);

	int fd = call_connect(agent, &reply);

	return fd < 0 ? fail(-fd, "%s. Is the agent running?", reply.problem) : fd;
}

/* An agent that can take the job comes before sudo, so that the operator's budgets hold. */
static int connect_to_keeper(struct remote *remote)
{
	const char *agent = remote_agent();

	remote->fd = agent ? connect_to_agent(agent, remote->options) : -ENOENT;
	if (remote->fd >= 0) {
		remote->keeper = "the agent";
		remote->socket = realpath(agent, nullptr) ?: must(strdup(agent));
	} else if (remote->options->sudo) {
		remote->keeper = "bursar's root helper";
		remote->socket = server_fresh_address();
		remote->report_file = memfd_create("report", MFD_CLOEXEC);
		remote->fd = remote->report_file < 0
				     ? fail_errno("cannot make a file for the report")
				     : sudo_connect(remote->socket);
	}
	return remote->fd < 0 ? remote->fd : 0;
}

static int open_job(struct remote *remote, char **command)
{
	const struct timeval timeout = { .tv_sec = TIMEOUT_SECONDS };
	bool is_agent = remote->report_file < 0;
	auto_close int pidfd = pidfd_open(launch_command(remote->launch), 0);
	auto_wire struct wire_line request = wire_start("run");
	auto_free char *whole = command_line(command);
	auto_free char *line = must(strndup(whole, LINE_SENT_MAX));
	auto_free char *program = must(strndup(command[0], LINE_SENT_MAX));
	auto_reply struct reply reply = {};
	int64_t helper;

	wire_add(&request, "line", line);
	if (is_agent)
		wire_add(&request, "program", program);
	else
		wire_add_integer(&request, "command", launch_command(remote->launch));
	add_settings(&request, options_export(remote->options, FOR_RUN));
	add_settings(&request, options_export_privileged(remote->options));
	if (request.length > WIRE_REQUEST_MAX)
		return fail(E2BIG, "the options are longer than the %u bytes that %s takes",
			    WIRE_REQUEST_MAX, remote->keeper);
	setsockopt(remote->fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));

	int error = known_send(remote->fd, remote->options->known, &reply);

	/* An agent that turned us away has left its reason to be read. */
	if (!error) {
		message_send(remote->fd, request.text, request.length,
			     is_agent ? pidfd : remote->report_file);
		error = call_receive(remote->fd, &reply);
	}
	if (!is_agent && !wire_integer(wire_get(&reply.message, "helper"), &helper))
		remote->helper = (pid_t)helper;
	if (error)
		return fail(EREMOTEIO, "%s did not take the job: %s", remote->keeper,
			    reply.problem);
	if (is_agent) {
		auto_free char *agent = remote->socket;

		remote->socket = path_beside(agent, wire_get(&reply.message, "socket"));
	}
	read_terms(remote, &reply.message);
	return 0;
}

/* The books went with their keeper. What was asked for and could not be done is bursar's error. */
static void report_loss(const struct remote *remote, const char *name, uint64_t wall_ns)
{
	bool own_error = remote->stop_on_loss || remote->options->leaks;
	auto_free char *why = format_string(
		"%s went away, %s", remote->keeper,
		remote->survivors      ? "and some of the job's processes could not be killed"
		: remote->stop_on_loss ? "so the tree was ended before its budgets could lapse"
				       : "with the books; no budget held from then on");
	auto_report struct report *report = report_new("run", name, PARTS_LOST);

	report->command_exit = remote->status;
	report->books.wall_ns = wall_ns;
	report->judgement = remote->report->judgement =
		(struct judgement){ VERDICT_INCOMPLETE,
				    own_error ? EXIT_OWN_ERROR : remote->status };
	sentences_add(&report->diagnosis->unmeasured, why);
	/* It has no lazy list, so the JSON can outlive it. */
	remote->report->json = report_json(report);
}

static void follow(struct remote *remote)
{
	const struct launch_listener listener = { on_ended, on_interrupted, on_unguarded, remote };

	remote->base = must(event_base_new());
	remote->news =
		must(event_new(remote->base, remote->fd, EV_READ | EV_PERSIST, on_news, remote));
	event_add(remote->news, nullptr);
	launch_go(remote->launch, remote->base, remote->socket, &listener);
	await_news(remote);
	event_base_dispatch(remote->base);
	event_free(remote->news);
}

int remote_run(const struct options *options, char **command, struct saved_report *report)
{
	struct remote remote = {
		.options = options, .report_file = -1, .status = -1, .report = report
	};
	auto_free char *name = command_name(options, command);
	int error = connect_to_keeper(&remote)
			    ?: launch_prepare(&remote.launch, command, options, remote.socket);
	uint64_t began = now_ns();

	error = error ?: open_job(&remote, command);
	if (!error)
		follow(&remote);
	remote.lost = true;
	launch_free(remote.launch);
	if (remote.base)
		event_base_free(remote.base);
	cleanup_fd(&remote.fd);
	cleanup_fd(&remote.report_file);
	if (remote.helper)
		waitpid(remote.helper, nullptr, 0);
	free(remote.socket);
	if (!error && !report->json)
		report_loss(&remote, name, now_ns() - began);
	/* The keeper has the whole command line, which an agent's policy may match. */
	if (report->json)
		json_object_set_new(report->json, "name", json_text(name));
	return error;
}

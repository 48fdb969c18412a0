#include "cli/remote.h"

#include <fcntl.h>
#include <string.h>
#include <sys/pidfd.h>

#include "base/call.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/message.h"
#include "base/procfs.h"
#include "base/text.h"
#include "cli/accounting.h"
#include "kernel/probe.h"

#define LINE_SENT_MAX 4096
#define TIMEOUT_SECONDS 60

struct remote {
	struct launch *launch;
	const struct options *options;
	struct event_base *base;
	struct event *news;
	int fd;
	char *socket; /* for the command */
	bool stop_on_loss, lost;
	int status; /* -1 until the command has ended */
	json_t *report;
};

/* Capabilities that come from a user namespace load no BPF program. */
static bool is_in_user_namespace(void)
{
	auto_free char *map = procfs_read(AT_FDCWD, "/proc/self/uid_map", NULL);

	return map && !strstr(map, " 4294967295\n");
}

/* Inside a job that is its own agent, which may be draining. A local run's name is abstract. */
const char *remote_agent(void)
{
	const char *above = getenv(SOCKET_VARIABLE);
	const char *address =
		above && *above == '/' && !access(above, F_OK) ? above : agent_found();

	return address && (probe_capabilities() || is_in_user_namespace()) ? address : NULL;
}

/* A failure shows as the connection's end. */
static void notify(struct remote *remote, const struct wire_line *line)
{
	auto_reply struct reply unused = { 0 };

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
		launch_kill(remote->launch);
	else
		warn_user("the agent has gone; the command runs on, unaccounted");
	if (remote->stop_on_loss || remote->status >= 0)
		event_base_loopbreak(remote->base);
}

static void on_news(evutil_socket_t fd, short what, void *context)
{
	struct remote *remote = context;
	auto_reply struct reply reply = { 0 };
	int64_t number;

	(void)what;
	call_receive(fd, &reply);
	if (!wire_integer(wire_get(&reply.message, "released"), &number)) {
		if (number)
			launch_spare(remote->launch, (pid_t)number);
		await_news(remote);
		return;
	}
	remote->report = json_loads(wire_get(&reply.message, "report") ?: "", 0, NULL);
	if (!remote->report) {
		on_loss(remote);
		return;
	}
	if (wire_get(&reply.message, "kill-rest"))
		launch_kill(remote->launch);
	event_base_loopbreak(remote->base);
}

static int check_options(const struct options *options)
{
	const char *name = options->also_cgroups.list.count ? "also-cgroup"
			   : options->capacity		    ? "capacity"
			   : options->fd_source		    ? "fd-source"
							    : NULL;

	return name ? fail(EPERM, "--%s needs privileges, which the agent does not lend", name) : 0;
}

static struct wire_line run_request(const struct options *options, char **command, const char *name)
{
	struct settings settings = options_export(options, FOR_RUN);
	struct wire_line request = wire_start("run");
	auto_free char *line = must(strndup(name, LINE_SENT_MAX));
	auto_free char *program = must(strndup(command[0], LINE_SENT_MAX));

	wire_add(&request, "line", line);
	wire_add(&request, "program", program);
	vec_foreach(setting, &settings.list)
		wire_add(&request, setting->name, setting->value);
	settings_free(&settings);
	return request;
}

/* The agent's own name is in the same folder, wherever that is mounted here. */
static char *path_beside(const char *agent, const char *name)
{
	auto_free char *path = realpath(agent, NULL) ?: must(strdup(agent));

	return format_string("%.*s%s", (int)(basename(path) - path), path, name ?: "");
}

static void read_terms(struct remote *remote, const char *agent, const struct wire_message *terms)
{
	remote->socket = path_beside(agent, wire_get(terms, "socket"));
	remote->stop_on_loss = wire_get(terms, "stop-on-loss");
	if (remote->stop_on_loss)
		launch_guard(remote->launch, true);
	wire_foreach(field, terms)
		if (!strcmp(field->key, "lowered") && field->value && !remote->options->quiet)
			warn_user("the agent's policy allows less than was asked for: %s",
				  field->value);
}

static int open_job(struct remote *remote, const char *agent, const struct wire_line *request)
{
	const struct timeval timeout = { .tv_sec = TIMEOUT_SECONDS };
	auto_close int pidfd = pidfd_open(launch_command(remote->launch), 0);
	auto_reply struct reply reply = { 0 };

	if (request->length > WIRE_REQUEST_MAX)
		return fail(E2BIG, "the options are longer than the agent's %u bytes",
			    WIRE_REQUEST_MAX);
	remote->fd = call_connect(agent, &reply);
	if (remote->fd < 0)
		return fail(-remote->fd, "%s. Is the agent running?", reply.problem);
	setsockopt(remote->fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	/* An agent that turned us away has left its reason to be read. */
	message_send(remote->fd, request->text, request->length, pidfd);
	if (call_receive(remote->fd, &reply))
		return fail(EREMOTEIO, "the agent did not take the job: %s", reply.problem);
	read_terms(remote, agent, &reply.message);
	return 0;
}

/* The books went with the agent. What was asked for and could not be done is bursar's error. */
static json_t *report_of_loss(const struct remote *remote, const char *name, uint64_t wall_ns)
{
	static const char *const unknown[] = { "budget",     "wall_split", "cpu_ns",	 "wait_ns",
					       "fds",	     "threads",	   "procs",	 "rss",
					       "processes",  "leaks",	   "starvation", "spans",
					       "lost_events" };
	bool own_error = remote->stop_on_loss || remote->options->leaks;
	json_t *report = json_pack(
		"{si ss so ss si so s[s] sI}", "schema", 1, "kind", "run", "name", json_text(name),
		"verdict", "incomplete", "exit_status", own_error ? EXIT_OWN_ERROR : remote->status,
		"command_exit", remote->status < 0 ? json_null() : json_integer(remote->status),
		"unmeasured",
		remote->stop_on_loss
			? "the agent went away, so the tree was ended before its budgets could "
			  "lapse"
			: "the agent went away, with the books; no budget held from then on",
		"wall_ns", (json_int_t)wall_ns);

	for (size_t i = 0; i < ARRAY_SIZE(unknown); i++)
		json_object_set_new(report, unknown[i], json_null());
	return report;
}

static int follow(struct remote *remote)
{
	const struct launch_listener listener = { on_ended, on_interrupted, on_unguarded, remote };

	remote->base = must(event_base_new());
	remote->news =
		must(event_new(remote->base, remote->fd, EV_READ | EV_PERSIST, on_news, remote));
	event_add(remote->news, NULL);

	int error = launch_go(remote->launch, remote->base, remote->socket, &listener);

	if (!error) {
		await_news(remote);
		event_base_dispatch(remote->base);
	}
	event_free(remote->news);
	return error;
}

int remote_run(const char *agent, struct launch *launch, const struct options *options,
	       char **command, json_t **report)
{
	struct remote remote = { .launch = launch, .options = options, .fd = -1, .status = -1 };
	auto_free char *name = command_line(command);
	auto_wire struct wire_line request = run_request(options, command, name);
	uint64_t began = now_ns();
	int error = check_options(options) ?: open_job(&remote, agent, &request) ?: follow(&remote);

	remote.lost = true;
	launch_free(launch);
	if (remote.base)
		event_base_free(remote.base);
	cleanup_fd(&remote.fd);
	free(remote.socket);
	if (!error)
		*report = remote.report ?: report_of_loss(&remote, name, now_ns() - began);
	return error;
}

#include "cli/sudo.h"

#include <event2/buffer.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/call.h"
#include "base/error.h"
#include "base/message.h"
#include "base/procfs.h"
#include "cli/commands.h"
#include "cli/run.h"
#include "judge/known.h"
#include "launch/oom_score.h"
#include "socket/server.h"

struct helper {
	struct run run; /* first: see there */
	int fd;
	int passed; /* the last fd that the client sent: in the end, the file for the report */
	struct evbuffer *input;
	struct event *readable;
	VEC(pid_t) released;
	bool awaited, told_end;
};

static bool peer_is(int fd, uid_t uid)
{
	struct ucred peer;

	return !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) &&
	       peer.uid == uid;
}

/* With no stdin or stdout, sudo leaves the terminal's modes and the user's typing alone. */
static int run_sudo(const char *address)
{
	auto_free char *self = procfs_link(AT_FDCWD, "/proc/self/exe");
	char *argv[] = { "sudo", "--", self, "sudo-helper", (char *)address, nullptr };
	posix_spawn_file_actions_t actions;
	pid_t pid;

	if (!self)
		return fail_errno("--sudo: cannot find bursar's own executable in /proc");
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
	posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO);

	int error = posix_spawnp(&pid, argv[0], &actions, nullptr, argv, environ);

	posix_spawn_file_actions_destroy(&actions);
	if (error)
		return fail(error, "--sudo: cannot run sudo: %s", strerror(error));
	waitpid(pid, nullptr, 0);
	return 0;
}

/* sudo closes all fds but the standard ones, which it may relay, so the helper calls back. */
int sudo_connect(const char *address)
{
	auto_free char *callback = format_string("%s-sudo", address);
	auto_close int listener = server_listen(callback);

	prctl(PR_SET_CHILD_SUBREAPER, 1);

	int error = listener < 0 ? listener : run_sudo(address);

	if (error)
		return error;
	for (int fd; (fd = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC)) >= 0; close(fd))
		if (peer_is(fd, 0) && !message_send(fd, "\n", 1, STDERR_FILENO))
			return fd;
	return fail(EPERM,
		    "--sudo: sudo did not run bursar as root, so the command was not started");
}

static bool receive(struct helper *helper)
{
	char bytes[4096];
	int passed;
	ssize_t got = message_receive(helper->fd, bytes, sizeof(bytes), &passed, 0);

	if (passed >= 0) {
		cleanup_fd(&helper->passed);
		helper->passed = passed;
	}
	return got > 0 && !evbuffer_add(helper->input, bytes, got);
}

static char *await_line(struct helper *helper, size_t *length)
{
	char *line;

	while (!(line = evbuffer_readln(helper->input, length, EVBUFFER_EOL_LF)) && receive(helper))
		;
	return line;
}

static void reply(struct helper *helper, const struct wire_line *line)
{
	helper->awaited = false;
	message_send(helper->fd, line->text, line->length, -1);
}

static void tell_released(struct helper *helper)
{
	auto_wire struct wire_line line = wire_start("ok");

	if (!helper->awaited || !helper->released.count)
		return;
	wire_add_integer(&line, "released", helper->released.items[--helper->released.count]);
	reply(helper, &line);
}

static void on_released(void *context, pid_t pid)
{
	struct helper *helper = context;

	*vec_push(&helper->released) = pid;
	tell_released(helper);
}

/* Says whether there was a line. */
static bool obey(struct helper *helper, char *line, size_t length)
{
	struct job *job = helper->run.accounting.job;
	struct wire_message request;
	int64_t number;

	if (!line || wire_parse(line, length, &request))
		return false;
	helper->awaited |= !strcmp(request.verb, "await");
	tell_released(helper);
	if (!helper->readable)
		return true;
	if (!wire_integer(wire_get(&request, "interrupted"), &number))
		job_interrupted(job, (int)number);
	if (wire_get(&request, "unguarded"))
		job_unguarded(job);
	if (!wire_integer(wire_get(&request, "status"), &number)) {
		helper->told_end = true;
		job_command_ended(job, (int)number);
	}
	return true;
}

/* With the client gone there is nobody to report to, but a budget must not lapse. */
static void abandon(struct helper *helper)
{
	struct accounting *accounting = &helper->run.accounting;

	event_del(helper->readable);
	if (!options_kill(&accounting->options)) {
		event_base_loopbreak(accounting->core->base);
		return;
	}
	job_abort(accounting->job);
	if (!helper->told_end)
		job_command_ended(accounting->job, 128 + SIGKILL);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
	struct helper *helper = context;
	size_t length;

	(void)fd, (void)what;
	if (!receive(helper))
		abandon(helper);
	for (char *line; (line = evbuffer_readln(helper->input, &length, EVBUFFER_EOL_LF));
	     free(line))
		obey(helper, line, length);
}

/* Returns the line after those that bring the file of known leaks. */
static char *await_request(struct helper *helper, struct wire_message *request, char **known)
{
	auto_wire struct wire_line ok = wire_start("ok");

	for (size_t length, known_length = 0;; reply(helper, &ok)) {
		auto_free char *line = await_line(helper, &length);

		if (!line || wire_parse(line, length, request))
			return nullptr;
		if (strcmp(request->verb, "known"))
			return take(line);
		if (known_append(known, &known_length, wire_get(request, "text") ?: ""))
			return nullptr;
	}
}

/* Whoever may run bursar through sudo may give it any option. */
static int open_books(struct helper *helper, const char *address)
{
	struct options *options = &helper->run.accounting.options;
	struct wire_message request;
	auto_free char *known = nullptr, *line = await_request(helper, &request, &known);
	int64_t command;
	int error = 0;

	if (!line || wire_integer(wire_get(&request, "command"), &command))
		return fail(EPROTO, "the request names no command");
	wire_foreach(field, &request)
		if (!error && strcmp(field->key, "line") && strcmp(field->key, "command"))
			error = options_set(options, FOR_RUN, field->key, field->value);
	if (!error && options->known_path)
		error = known_parse(options->known_path, known ?: "", &options->known);
	return error	?: options_finish(options, FOR_RUN)
			?: run_open(&helper->run, wire_get(&request, "line"), (pid_t)command, address,
				    on_released);
}

/* As `--quiet --json /dev/fd/N` would. The client makes the outputs that the user asked for. */
static int write_report(struct accounting *accounting, int file)
{
	auto_close int inheritable = dup(file);

	accounting->options.quiet = true;
	accounting->options.output[FORMAT_JSON] = format_string("/dev/fd/%d", inheritable);
	return outputs_open(&accounting->outputs, &accounting->options)
		       ?: accounting_report(accounting);
}

static void keep_books(struct helper *helper)
{
	struct accounting *accounting = &helper->run.accounting;
	auto_wire struct wire_line last = wire_start("ok");
	size_t length;

	helper->readable = must(event_new(accounting->core->base, helper->fd, EV_READ | EV_PERSIST,
					  on_readable, helper));
	event_add(helper->readable, nullptr);
	if (run_wait(&helper->run))
		wire_add(&last, "kill-rest", nullptr);
	event_free(take(helper->readable));
	if (write_report(accounting, helper->passed) < 0)
		warn_user("%s", failure());
	else
		wire_add(&last, "report-written", nullptr);
	for (bool present = true; present && !helper->awaited;) {
		auto_free char *line = await_line(helper, &length);

		present = obey(helper, line, length);
	}
	reply(helper, &last);
}

static void serve(struct helper *helper, const char *address)
{
	free(await_line(helper, nullptr));
	dup2(helper->passed, STDERR_FILENO);

	int error = open_books(helper, address);
	auto_wire struct wire_line line = wire_start(error ? "error" : "ok");

	wire_add_integer(&line, "helper", getpid());
	if (error)
		wire_add(&line, "message", failure());
	else if (options_kill(&helper->run.accounting.options))
		wire_add(&line, "stop-on-loss", nullptr);
	reply(helper, &line);
	if (!error)
		keep_books(helper);
}

int command_sudo_helper(int argc, char **argv)
{
	const char *user = getenv("SUDO_UID");

	if (argc != 2 || !user || *argv[1] != '@' || strchr(argv[1], '/'))
		return fail(EINVAL, "only 'bursar run --sudo' runs this command");

	auto_free char *callback = format_string("%s-sudo", argv[1]);
	auto_reply struct reply problem = {};
	struct helper helper = { .fd = call_connect(callback, &problem), .passed = -1 };

	if (helper.fd < 0)
		return fail(-helper.fd, "%s", problem.problem);
	if (!peer_is(helper.fd, (uid_t)strtoul(user, nullptr, 10)))
		return fail(EPERM, "%s is not the socket of the user who ran sudo", callback);
	/* sudo exits now and leaves the terminal to the command. Closing its own pty sends HUP. */
	signal(SIGHUP, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	if (daemon(true, false))
		return fail_errno("cannot fork");
	oom_score_set_own(OOM_LAST);
	helper.input = must(evbuffer_new());
	options_init(&helper.run.accounting.options, FOR_RUN);
	serve(&helper, argv[1]);
	run_free(&helper.run);
	evbuffer_free(helper.input);
	vec_free(&helper.released);
	return 0;
}

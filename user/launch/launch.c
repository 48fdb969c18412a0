#include "launch/launch.h"

#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/locate.h"
#include "base/status.h"
#include "launch/descendants.h"
#include "launch/guardian.h"
#include "launch/identity.h"
#include "launch/oom_score.h"
#include "launch/relay.h"

struct launch {
	pid_t guardian, command;
	int channel; /* to the guardian */
	int gate;    /* to the command, until its exec */
	int oom_score;
	const char *program;
	bool ended;
	struct event *news;
	struct relay *relay;
	struct launch_listener listener;
};

/* From the command: once when it is ready, and again if its exec fails. */
struct readiness {
	pid_t pid;
	int error;
};

[[noreturn]] static void be_command(int gate, char **argv, const struct identity *identity,
				    const struct inherited *inherited)
{
	struct readiness readiness = { getpid(), identity_assume(identity) };
	char socket[sizeof(struct sockaddr_un)] = "";

	send(gate, &readiness, sizeof(readiness), MSG_NOSIGNAL);
	if (readiness.error || recv(gate, socket, sizeof(socket) - 1, 0) <= 0)
		_exit(EXIT_OWN_ERROR);
	setenv(SOCKET_VARIABLE, socket, true);
	relay_restore(inherited);
	execvp(argv[0], argv);
	readiness.error = errno;
	send(gate, &readiness, sizeof(readiness), MSG_NOSIGNAL);
	_exit(readiness.error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static int fork_both(struct launch *launch, char **argv, const struct identity *identity,
		     const char *address)
{
	struct inherited inherited = relay_block_signals();
	int channel[2], gate[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, gate))
		return fail_errno("cannot make a socket pair");
	launch->guardian = fork();
	if (!launch->guardian) {
		close(channel[0]);
		close(gate[0]);
		prctl(PR_SET_CHILD_SUBREAPER, 1);

		pid_t command = fork();

		if (!command) {
			close(channel[1]);
			be_command(gate[1], argv, identity, &inherited);
		}
		guardian_serve(channel[1], command, address, launch->oom_score);
	}

	int error = launch->guardian < 0 ? fail_errno("cannot fork") : 0;

	/* Only now, so that the command inherits the score that it would have had. */
	oom_score_set(launch->oom_score, OOM_EXEMPT);
	close(channel[1]);
	close(gate[1]);
	launch->channel = channel[0];
	launch->gate = gate[0];
	return error;
}

static int await_command(struct launch *launch, const struct identity *identity)
{
	struct readiness readiness;
	struct order ready;

	if (recv(launch->gate, &readiness, sizeof(readiness), 0) != sizeof(readiness) ||
	    recv(launch->channel, &ready, sizeof(ready), 0) != sizeof(ready))
		return fail(EAGAIN, "cannot fork the command");
	if (readiness.error)
		return fail(readiness.error,
			    "cannot run the command as user %u: %s. That needs CAP_SETUID and "
			    "CAP_SETGID",
			    identity->uid, strerror(readiness.error));
	launch->command = readiness.pid;
	return relay_new(&launch->relay, launch->command, launch->guardian);
}

int launch_prepare(struct launch **result, char **argv, const struct options *options,
		   const char *address)
{
	struct identity identity;
	int error = identity_find(&identity, options->user);

	if (error)
		return error;

	struct launch *launch = must(malloc(sizeof(*launch)));

	*launch = (struct launch){
		.channel = -1, .gate = -1, .oom_score = oom_score_open(), .program = argv[0]
	};
	/* Should the guardian die, the command becomes our child. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	error = fork_both(launch, argv, &identity, address) ?: await_command(launch, &identity);
	identity_free(&identity);
	if (error) {
		launch_free(launch);
		return error;
	}
	launch_guard(launch, options_kill(options));
	*result = launch;
	return 0;
}

pid_t launch_command(const struct launch *launch)
{
	return launch->command;
}

static void tell_guardian(struct launch *launch, struct order order)
{
	send(launch->channel, &order, sizeof(order), MSG_NOSIGNAL | MSG_DONTWAIT);
}

void launch_guard(struct launch *launch, bool guard)
{
	tell_guardian(launch, (struct order){ ORDER_GUARD, guard });
}

void launch_spare(struct launch *launch, pid_t pid)
{
	tell_guardian(launch, (struct order){ ORDER_SPARE, pid });
}

/* With a status of wait(2). */
static void command_changed(struct launch *launch, int status)
{
	struct readiness failed;

	relay_command_changed(launch->relay, status);
	if (WIFSTOPPED(status))
		return;
	if (recv(launch->gate, &failed, sizeof(failed), MSG_DONTWAIT) == sizeof(failed))
		warn_user("cannot run '%s': %s", launch->program, strerror(failed.error));
	launch->ended = true;
	launch->listener.ended(launch->listener.context, shell_status(status));
}

static void dismiss_guardian(struct launch *launch)
{
	if (launch->guardian > 0 && !kill(launch->guardian, SIGKILL))
		waitpid(launch->guardian, nullptr, 0);
	launch->guardian = 0;
}

/* Without a guardian, the tree's orphans are ours. */
static void reap_orphans(struct launch *launch)
{
	int status;

	for (pid_t pid; !launch->guardian && (pid = waitpid(-1, &status, WNOHANG)) > 0;)
		if (pid == launch->command && !launch->ended && launch->listener.ended)
			command_changed(launch, status);
}

static void on_news(evutil_socket_t fd, short what, void *context)
{
	struct launch *launch = context;
	struct order news;

	(void)what;
	if (recv(fd, &news, sizeof(news), 0) == sizeof(news)) {
		command_changed(launch, news.value);
		return;
	}
	event_del(launch->news);
	dismiss_guardian(launch);
	launch->listener.unguarded(launch->listener.context);
	reap_orphans(launch);
	/* It had reaped the command, and died before it could say so. */
	if (!launch->ended &&
	    waitid(P_PID, launch->command, &(siginfo_t){}, WEXITED | WNOHANG | WNOWAIT))
		command_changed(launch, W_EXITCODE(EXIT_OWN_ERROR, 0));
}

static void on_signal(void *context, int signal)
{
	struct launch *launch = context;

	if (signal == SIGCHLD)
		reap_orphans(launch);
	else
		launch->listener.interrupted(launch->listener.context, signal);
}

void launch_go(struct launch *launch, struct event_base *base, const char *socket,
	       const struct launch_listener *listener)
{
	relay_start(launch->relay, base, on_signal, launch);
	launch->listener = *listener;
	launch->news =
		must(event_new(base, launch->channel, EV_READ | EV_PERSIST, on_news, launch));
	event_add(launch->news, nullptr);
	send(launch->gate, socket, strlen(socket) + 1, MSG_NOSIGNAL);
}

unsigned launch_kill(struct launch *launch)
{
	int status = 0;

	if (launch->guardian <= 0)
		return 0;
	if (launch->news)
		event_del(launch->news);
	launch_guard(launch, true);
	shutdown(launch->channel, SHUT_WR);
	kill(launch->guardian, SIGCONT);
	waitpid(launch->guardian, &status, 0);
	launch->guardian = 0;
	warn_of_survivors(WEXITSTATUS(status));
	return WEXITSTATUS(status);
}

void launch_free(struct launch *launch)
{
	if (!launch)
		return;
	if (launch->news)
		event_free(launch->news);
	relay_free(launch->relay);
	oom_score_set(launch->oom_score, OOM_LAST);
	cleanup_fd(&launch->oom_score);
	dismiss_guardian(launch);
	cleanup_fd(&launch->gate);
	cleanup_fd(&launch->channel);
	if (launch->command && !launch->listener.ended)
		waitpid(launch->command, nullptr, 0);
	launch->ended = true;
	reap_orphans(launch);
	free(launch);
}

/* The listener: who gets a connection. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/locate.h"
#include "base/procfs.h"
#include "socket/internal.h"

#define ACCEPT_PAUSE (50 * MILLISECOND)

static size_t client_limit(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) || files.rlim_cur / 2 > SERVER_CLIENTS_MAX)
		return SERVER_CLIENTS_MAX;
	return files.rlim_cur / 2;
}

static int make_room(struct server *server, const struct ucred *peer)
{
	size_t limit = client_limit(), own = 0;
	struct client *client, *idle = nullptr;

	if (server->client_count < limit / 2)
		return 0;
	TAILQ_FOREACH(client, &server->clients, link) {
		own += server->shared_by_users ? client->peer.uid == peer->uid
					       : client->peer.pid == peer->pid;
		if (!idle && client_is_idle(client))
			idle = client;
	}
	if (server->shared_by_users && own && own + server->client_count >= limit)
		return fail(EMFILE,
			    "one user is limited to %zu connections now, so that as many stay free "
			    "for others",
			    own);
	if (own >= limit / 2)
		return fail(EMFILE, "one process is limited to %zu connections", limit / 2);
	if (server->client_count < limit)
		return 0;
	if (!idle)
		return fail(EMFILE, "bursar is limited to %zu connections", limit);
	client_free(idle);
	return 0;
}

static int admit(struct server *server, int fd, struct ucred *peer)
{
	socklen_t size = sizeof(*peer);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, peer, &size))
		return fail_errno("cannot tell who connected");

	int error = server->admit ? server->admit(server->admit_context, peer) : 0;

	return error ?: check_pending_closes(peer->uid) ?: make_room(server, peer);
}

/* One at a time, so that a flood of connections takes turns with the requests. */
static void on_acceptable(evutil_socket_t listener, short what, void *argument)
{
	struct server *server = argument;
	auto_close int fd = accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct ucred peer = { .uid = (uid_t)-1 };

	(void)what;
	if (fd < 0 && errno != EAGAIN) {
		/* Out of fds or memory: the listener stays readable, and would spin. */
		struct timeval pause = to_timeval(ACCEPT_PAUSE);

		event_del(event_base_get_running_event(server->base));
		evtimer_add(server->resume, &pause);
	}
	if (fd < 0)
		return;
	if (admit(server, fd, &peer)) {
		auto_wire struct wire_line line = error_line(failure());

		send(fd, line.text, line.length, MSG_NOSIGNAL);
		hang_up(take_fd(&fd), peer.uid);
		return;
	}
	client_start(server, take_fd(&fd), &peer);
}

static void on_resume(evutil_socket_t fd, short what, void *argument)
{
	struct server *server = argument;

	(void)fd, (void)what;
	event_add(server->acceptable, nullptr);
	if (server->listed)
		event_add(server->listed_acceptable, nullptr);
}

void server_remove_stale(const char *path)
{
	auto_reply struct reply reply = {};
	struct stat status;

	if (lstat(path, &status) || !S_ISSOCK(status.st_mode))
		return;

	auto_close int fd = call_connect(path, &reply);

	if (fd == -ECONNREFUSED)
		unlink(path);
}

int server_listen(const char *address)
{
	struct sockaddr_un name;
	int length = socket_name(address, &name);

	if (length < 0)
		return fail(-length, "cannot listen at '%s': %s", address, strerror(-length));
	if (*address != '@')
		server_remove_stale(address);

	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	mode_t mask = umask(0111);
	bool bound = fd >= 0 && !bind(fd, (struct sockaddr *)&name, length);

	umask(mask);
	if (!bound || listen(fd, SOMAXCONN))
		return fail_errno("cannot listen at %s", address);
	return take_fd(&fd);
}

char *server_fresh_address(void)
{
	unsigned salt = 0;

	/* Unguessable, so that nobody takes the name first; early in boot the clock must do. */
	(void)!getrandom(&salt, sizeof(salt), GRND_NONBLOCK);
	return format_string("@bursar-%016llx%08x-%d-%lu",
			     (unsigned long long)clock_ns(CLOCK_REALTIME), salt, getpid(),
			     pid_namespace());
}

/* A run that was killed has left its socket. A PID means something only in its own namespace. */
static void remove_dead_runs(void)
{
	auto_closedir DIR *folder = opendir(RUNS_FOLDER);
	unsigned long own = pid_namespace();

	for (const struct dirent *entry; folder && own && (entry = readdir(folder));) {
		char *at = strchr(entry->d_name, '-');
		pid_t pid = at && (at = strchr(at + 1, '-')) ? (pid_t)strtol(at + 1, &at, 10) : 0;

		if (pid > 0 && *at && strtoul(at + 1, nullptr, 10) == own && kill(pid, 0) &&
		    errno == ESRCH)
			unlinkat(dirfd(folder), entry->d_name, 0);
	}
}

void server_list_as_run(struct server *server)
{
	auto_free char *path = format_string(RUNS_FOLDER "/%s", server->address + 1);

	if (!mkdir(RUNS_FOLDER, 0755))
		chmod(RUNS_FOLDER, 0755);
	remove_dead_runs();

	int fd = server_listen(path);

	if (fd < 0)
		return;
	server->listed = take(path);
	server->listed_acceptable =
		must(event_new(server->base, fd, EV_READ | EV_PERSIST, on_acceptable, server));
	event_add(server->listed_acceptable, nullptr);
}

struct server *server_new(struct event_base *base, const char *address)
{
	auto_free char *name = address ? must(strdup(address)) : server_fresh_address();
	int fd = server_listen(name);

	if (fd < 0)
		return nullptr;

	struct server *server = must(calloc(1, sizeof(*server)));

	server->base = base;
	server->address = take(name);
	server->fd = fd;
	server->acceptable = must(event_new(base, fd, EV_READ | EV_PERSIST, on_acceptable, server));
	server->resume = must(evtimer_new(base, on_resume, server));
	TAILQ_INIT(&server->clients);
	event_add(server->acceptable, nullptr);
	return server;
}

/* In one step, so that no client finds the name missing. */
static int link_over(const char *address, const char *path)
{
	auto_free char *spare = format_string("%s~", address);

	if (link(address, spare))
		return -1;

	int result = rename(spare, path), error = errno;

	unlink(spare);
	errno = error;
	return result;
}

int server_publish(struct server *server, const char *path, bool displace)
{
	struct stat status;

	server_remove_stale(path);
	displace = displace && !lstat(path, &status) && S_ISSOCK(status.st_mode);
	if ((displace ? link_over : link)(server->address, path))
		return fail_errno("cannot listen at %s", path);
	server->published = must(strdup(path));
	return 0;
}

void server_withdraw(struct server *server)
{
	struct stat ours, named;

	if (server->published && !lstat(server->address, &ours) &&
	    !lstat(server->published, &named) && ours.st_ino == named.st_ino)
		unlink(server->published);
	free(take(server->published));
}

void server_free(struct server *server)
{
	if (!server)
		return;
	server_withdraw(server);
	if (server->listed) {
		int fd = event_get_fd(server->listed_acceptable);

		unlink(server->listed);
		event_free(server->listed_acceptable);
		close_interrupted(fd);
		free(server->listed);
	}
	event_free(server->acceptable);
	event_free(server->resume);
	if (*server->address != '@')
		unlink(server->address);
	/* Connections that were never accepted may hold fds too. */
	close_interrupted(server->fd);
	while (!TAILQ_EMPTY(&server->clients))
		client_free(TAILQ_FIRST(&server->clients));
	vec_free(&server->tables);
	free(server->address);
	free(server);
}

const char *server_address(const struct server *server)
{
	return server->address;
}

size_t server_client_count(const struct server *server)
{
	return server->client_count;
}

void server_add_verbs(struct server *server, const struct verb *verbs, void *context)
{
	*vec_push(&server->tables) = (struct verb_table){ verbs, context };
}

void server_share_among_users(struct server *server)
{
	server->shared_by_users = true;
}

void server_set_gate(struct server *server, admit_fn *gate, void *context)
{
	server->admit = gate;
	server->admit_context = context;
}

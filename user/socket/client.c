/* One connection: lines in, replies out. */
#include <string.h>
#include <sys/param.h>
#include <sys/pidfd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/message.h"
#include "base/worker.h"
#include "socket/internal.h"

#define READ_SIZE 4096

/* A timer, because an event made active would run again before any other socket is polled. */
static void ask_for_turn(struct client *client)
{
	evtimer_add(client->turn, &(struct timeval){});
}

const struct ucred *client_peer(const struct client *client)
{
	return &client->peer;
}

uint64_t client_since_ns(const struct client *client)
{
	return client->since_ns;
}

void client_mark_verified(struct client *client)
{
	client->since_ns = now_ns();
}

int client_take_fd(struct client *client)
{
	return take_fd(&client->passed);
}

void client_carry_on(struct client *client)
{
	client->owed = false;
	if (evbuffer_get_length(client->input))
		ask_for_turn(client);
}

static struct kept_state *find_kept(const struct client *client, release_fn *release)
{
	vec_foreach(kept, &client->kept)
		if (kept->release == release)
			return kept;
	return nullptr;
}

void client_keep(struct client *client, release_fn *release, void *state)
{
	struct kept_state *kept = find_kept(client, release);

	*(kept ? kept : vec_push(&client->kept)) = (struct kept_state){ release, state };
}

void *client_state(const struct client *client, release_fn *release)
{
	const struct kept_state *kept = find_kept(client, release);

	return kept ? kept->state : nullptr;
}

bool client_is_idle(const struct client *client)
{
	vec_foreach(kept, &client->kept)
		if (kept->state)
			return false;
	return !client->owed;
}

static void drop_output(struct client *client, size_t length)
{
	evbuffer_drain(client->output, length);
	client->server->backlog -= length;
}

void client_close(struct client *client)
{
	client->closing = true;
	drop_output(client, evbuffer_get_length(client->output));
	ask_for_turn(client);
}

void client_free(struct client *client)
{
	client->closing = true;
	for (size_t i = client->kept.count; i--;)
		if (client->kept.items[i].state)
			client->kept.items[i].release(take(client->kept.items[i].state));
	vec_free(&client->kept);
	drop_output(client, evbuffer_get_length(client->output));
	TAILQ_REMOVE(&client->server->clients, client, link);
	client->server->client_count--;
	event_free(client->readable);
	event_free(client->writable);
	event_free(client->turn);
	evbuffer_free(client->input);
	evbuffer_free(client->output);
	cleanup_fd(&client->passed);
	hang_up(client->fd, client->peer.uid);
	free(client);
}

/* By send(), since libevent's own writing raises SIGPIPE. */
static void flush(struct client *client)
{
	size_t length = evbuffer_get_length(client->output);
	ssize_t sent = send(client->fd, evbuffer_pullup(client->output, -1), length, MSG_NOSIGNAL);

	if (sent < 0 && errno != EAGAIN) {
		client_close(client);
		return;
	}
	drop_output(client, sent < 0 ? 0 : sent);
	if (evbuffer_get_length(client->output))
		event_add(client->writable, nullptr);
	else if (evbuffer_get_length(client->input))
		ask_for_turn(client);
}

static size_t unread_by(const struct server *server, uid_t user)
{
	const struct client *client;
	size_t unread = 0;

	TAILQ_FOREACH(client, &server->clients, link)
		unread += client->peer.uid == user ? evbuffer_get_length(client->output) : 0;
	return unread;
}

/* Each user has a limit of its own, so that one user's unread replies never cost another a client.
 */
static void shed_backlog(struct server *server, uid_t user)
{
	while (server->backlog > SERVER_BACKLOG_MAX &&
	       unread_by(server, user) > SERVER_BACKLOG_MAX) {
		struct client *client, *worst = nullptr;

		TAILQ_FOREACH(client, &server->clients, link)
			if (client->peer.uid == user &&
			    (!worst || evbuffer_get_length(client->output) >
					       evbuffer_get_length(worst->output)))
				worst = client;
		client_close(must(worst));
	}
}

static void free_text(const void *text, size_t length, void *context)
{
	(void)length, (void)context;
	free((void *)text);
}

/* With `owned` it takes over the text, and makes no copy. */
static void send_text(struct client *client, const char *text, size_t length, bool owned)
{
	client->owed = false;
	if (client->closing)
		return;
	if (owned ? evbuffer_add_reference(client->output, text, length, free_text, nullptr)
		  : evbuffer_add(client->output, text, length))
		out_of_memory();
	client->server->backlog += length;
	flush(client);
	shed_backlog(client->server, client->peer.uid);
}

struct wire_line error_line(const char *message)
{
	struct wire_line line = wire_start("error");

	wire_add(&line, "message", message);
	if (line.failed)
		out_of_memory();
	return line;
}

void client_fail(struct client *client, const char *message)
{
	auto_wire struct wire_line line = error_line(message);

	send_text(client, line.text, line.length, false);
}

void client_reply(struct client *client, const struct wire_line *reply)
{
	if (!reply)
		send_text(client, "ok\n", 3, false);
	else if (reply->failed || reply->length > WIRE_REPLY_MAX)
		client_fail(client, "the reply is too long to send");
	else
		send_text(client, reply->text, reply->length, false);
}

void client_reply_and_free(struct client *client, struct wire_line *reply)
{
	if (client->closing || reply->failed || reply->length > WIRE_REPLY_MAX)
		client_reply(client, reply);
	else
		send_text(client, take(reply->text), reply->length, true);
	wire_free(reply);
}

static int dispatch(struct client *client, char *line, size_t length)
{
	struct wire_message request;
	const char *fault = wire_parse(line, length, &request);

	if (fault)
		return fail(EPROTO, "malformed request: %s", fault);
	vec_foreach(table, &client->server->tables)
		for (const struct verb *verb = table->verbs; verb->name; verb++)
			if (!strcmp(verb->name, request.verb))
				return verb->handle(table->context, client, &request);
	return fail(ENOSYS, "no verb '%.64s'", request.verb);
}

/* Handles at most one request, and says whether there was one. */
static bool serve_one(struct client *client)
{
	size_t held = evbuffer_get_length(client->input);

	if (!held || client->owed || client->closing || evbuffer_get_length(client->output))
		return false;

	char *line = (char *)must(evbuffer_pullup(client->input, -1));
	const char *end = memchr(line + client->searched, '\n', held - client->searched);

	client->searched = end ? 0 : held;
	if (!end && held >= WIRE_REQUEST_MAX) {
		set_failure("a request is limited to %u bytes", WIRE_REQUEST_MAX);
		client_fail(client, failure());
		client_close(client);
	}
	if (!end)
		return false;

	size_t length = end - line;
	auto_free char *request = memcpy(must(malloc(length + 1)), line, length);

	evbuffer_drain(client->input, length + 1);
	client->owed = true;
	if (dispatch(client, request, length) < 0)
		client_fail(client, failure());
	return true;
}

static bool is_pidfd(int fd)
{
	return !pidfd_send_signal(fd, 0, nullptr, 0) || errno != EBADF;
}

/* Says whether the peer is still there. */
static bool fill(struct client *client)
{
	char bytes[READ_SIZE];
	size_t room = WIRE_REQUEST_MAX - evbuffer_get_length(client->input);

	if (!room) {
		/* Not reading would hide its death from whoever owes the reply. */
		if (client->owed)
			return false;
		event_del(client->readable);
		return true;
	}

	/* Only a peek, because a read would close here each fd that it had no room for. */
	int passed;
	ssize_t got =
		message_receive(client->fd, bytes, MIN(room, sizeof(bytes)), &passed, MSG_PEEK);
	int error = got < 0 ? errno : 0;

	if (error == ETOOMANYREFS || (passed >= 0 && !is_pidfd(passed))) {
		close_later(WORK_CLOSE, client->peer.uid, passed);
		client_fail(client, "a request can come with one pidfd, and with no other fd");
		client_close(client);
		return false;
	}
	if (passed >= 0) {
		cleanup_fd(&client->passed);
		client->passed = passed;
	}
	if (got > 0 &&
	    (recv(client->fd, bytes, got, 0) != got || evbuffer_add(client->input, bytes, got)))
		client_close(client);
	return got > 0 || error == EAGAIN;
}

static void on_readable(evutil_socket_t fd, short what, void *argument)
{
	struct client *client = argument;
	bool present = fill(client);
	bool served = serve_one(client);

	(void)fd, (void)what;
	if (client->closing || (!present && !served))
		client_free(client);
}

static void on_writable(evutil_socket_t fd, short what, void *client)
{
	(void)fd, (void)what;
	flush(client);
}

static void on_turn(evutil_socket_t fd, short what, void *argument)
{
	struct client *client = argument;

	(void)fd, (void)what;
	serve_one(client);
	if (client->closing)
		client_free(client);
	else
		event_add(client->readable, nullptr);
}

void client_start(struct server *server, int fd, const struct ucred *peer)
{
	struct client *client = must(malloc(sizeof(*client)));
	struct event_base *base = server->base;

	*client = (struct client){
		.server = server,
		.fd = fd,
		.passed = -1,
		.peer = *peer,
		.since_ns = now_ns(),
		.readable = must(event_new(base, fd, EV_READ | EV_PERSIST, on_readable, client)),
		.writable = must(event_new(base, fd, EV_WRITE, on_writable, client)),
		.turn = must(evtimer_new(base, on_turn, client)),
		.input = must(evbuffer_new()),
		.output = must(evbuffer_new()),
	};
	/* Or a read would drop an out-of-band byte, and close its fds, unseen by the peek. */
	setsockopt(fd, SOL_SOCKET, SO_OOBINLINE, &(int){ 1 }, sizeof(int));
	TAILQ_INSERT_TAIL(&server->clients, client, link);
	server->client_count++;
	event_add(client->readable, nullptr);
	on_readable(fd, EV_READ, client);
}

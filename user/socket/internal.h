/* What the listener and its connections know of each other. */
#pragma once

#include <event2/buffer.h>
#include <sys/queue.h>

#include "base/memory.h"
#include "socket/server.h"

struct verb_table {
	const struct verb *verbs;
	void *context;
};

struct kept_state {
	release_fn *release;
	void *state;
};

struct client {
	TAILQ_ENTRY(client) link;
	struct server *server;
	int fd;
	int passed; /* the last fd that it sent, or -1 */
	struct ucred peer;
	uint64_t since_ns;
	struct event *readable, *writable;
	struct event *turn; /* more to do, once the others have had theirs */
	struct evbuffer *input, *output;
	size_t searched; /* bytes of input known to hold no newline */
	bool owed;	 /* a request has no reply yet */
	bool closing;
	VEC(struct kept_state) kept;
};

struct server {
	struct event_base *base;
	char *address, *published;
	int fd;
	struct event *acceptable, *resume;
	char *listed; /* its path in RUNS_FOLDER, or nullptr */
	struct event *listed_acceptable;
	admit_fn *admit;
	void *admit_context;
	VEC(struct verb_table) tables;
	TAILQ_HEAD(, client) clients; /* oldest first */
	size_t client_count;
	bool shared_by_users;
	size_t backlog;
};

/* Takes over `fd`, and serves a request that is already there. */
void client_start(struct server *server, int fd, const struct ucred *peer);
void client_free(struct client *client);
bool client_is_idle(const struct client *client);
struct wire_line error_line(const char *message);

/* Closes a connection without waiting for what its user has left in it. */
void hang_up(int fd, uid_t user);
/* Closes a socket here and now, but cuts short any lingering. */
void close_interrupted(int fd);
/* Fails for a user who has too many fds waiting to be closed. */
int check_pending_closes(uid_t user);

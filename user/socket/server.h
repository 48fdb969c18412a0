/*
 * The unix socket that workloads talk to. Each client gets one request handled for each turn of
 * the loop, and none while its last reply is owed or unread, so none can hold up the others.
 */
#pragma once

#include <event2/event.h>
#include <sys/socket.h>

#include "base/wire.h"

/*
 * Clients also take at most half of RLIMIT_NOFILE, and one process at most half of the places.
 * When all are taken, the oldest client that holds no state makes room.
 */
#define SERVER_CLIENTS_MAX 4096
/* Unread replies of one user. Past it, that user's client with the most is dropped. */
#define SERVER_BACKLOG_MAX (2 * (size_t)WIRE_REPLY_MAX)

struct server;
struct client;

/*
 * Returns a negative errno with failure() set, which becomes the `error` reply; or 0, and then
 * owes one client_reply() or client_fail(), at once or later. `request` lasts only for the call.
 */
typedef int verb_fn(void *context, struct client *client, const struct wire_message *request);

struct verb {
	const char *name;
	verb_fn *handle;
};

/*
 * Listens at a path, at `@name` in the abstract namespace, or at a fresh abstract name for nullptr.
 * Any user can connect. All its fds are close-on-exec. Returns nullptr with failure() set.
 */
struct server *server_new(struct event_base *base, const char *address);
/* Releases the state of every client. */
void server_free(struct server *server);

/* An abstract name that sorts by time, and ends with our PID and PID namespace. Free it. */
char *server_fresh_address(void);
/* A server at such a name also listens in RUNS_FOLDER, if it may, for members in other namespaces.
 */
void server_list_as_run(struct server *server);
/* A bare listening socket that does not block, or a negative errno. */
int server_listen(const char *address);

/* The value for BURSAR_SOCKET. */
const char *server_address(const struct server *server);
size_t server_client_count(const struct server *server);

/* `verbs` ends with a nullptr name and must outlive the server. */
void server_add_verbs(struct server *server, const struct verb *verbs, void *context);

/* From now on a user gets another place only while holding fewer than are free. */
void server_share_among_users(struct server *server);

/* Asked about each new client. A negative errno, with failure() set, turns it away. */
typedef int admit_fn(void *context, const struct ucred *peer);
void server_set_gate(struct server *server, admit_fn *admit, void *context);

/*
 * Makes a server that listens at a path reachable at a second one too, in the same folder, unless a
 * live server has it and is not to be displaced. Withdrawing leaves that name to a successor, and
 * keeps the first.
 */
int server_publish(struct server *server, const char *path, bool displace);
void server_withdraw(struct server *server);
/* A socket file outlives a server that was killed. This removes it unless a server answers. */
void server_remove_stale(const char *path);

/* Who connected, as our namespaces see them (pid 0 if they do not), and when, by now_ns(). */
const struct ucred *client_peer(const struct client *client);
uint64_t client_since_ns(const struct client *client);
/* Moves that time up to now, once it is proved that the PID is still the same process's. */
void client_mark_verified(struct client *client);
/* The last fd that came with its requests, which the caller closes; or -1. */
int client_take_fd(struct client *client);

/*
 * A reply starts as wire_start("ok"), and nullptr is a bare one. None of these calls back or
 * frees the client: that waits for the loop.
 */
void client_reply(struct client *client, const struct wire_line *reply);
/* For a reply that is too large to copy on the loop. */
void client_reply_and_free(struct client *client, struct wire_line *reply);
void client_fail(struct client *client, const char *message);
void client_close(struct client *client);
/* Goes on to its next request, for one that has no reply or whose reply must not hold it up. */
void client_carry_on(struct client *client);

/*
 * Ties `state` to a client. `release` is called when the client goes, and is also the key of that
 * kind of state; a nullptr state unties without a call. Whoever defers a reply must keep state, to
 * learn that the client is gone.
 */
typedef void release_fn(void *state);
void client_keep(struct client *client, release_fn *release, void *state);
void *client_state(const struct client *client, release_fn *release);

/* The blocking client of the socket protocol. Like wire.h, it is part of libbursar too. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "base/wire.h"

/* The run at `@NAME` also listens at NAME in this folder, in which only root can write. */
#define RUNS_FOLDER "/run/bursar-runs"

/* The last reply on a connection. A zeroed one is empty, and it can be used again. */
struct reply {
	char *line;
	struct wire_message message;
	char problem[512]; /* why the last call failed, as a sentence */
};

/* Whether BURSAR_REQUIRE is set, to anything but "" or "0". */
bool socket_required(void);

/* Fills `name` from a path, or from `@name` for an abstract socket. Returns its length. */
int socket_name(const char *address, struct sockaddr_un *name);

/* Returns a close-on-exec socket, or a negative errno. */
int call_connect(const char *address, struct reply *reply);

/* Sends a request and waits for `ok`. An `error` reply is -EREMOTEIO, a lost server -ECONNRESET. */
int call(int fd, const struct wire_line *request, struct reply *reply);

/* Its two halves, for a caller that waits for other things in between. */
int call_send(int fd, const struct wire_line *request, struct reply *reply);
int call_receive(int fd, struct reply *reply);

/* Sets reply->problem, and returns -error. */
int call_problem(struct reply *reply, int error, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

void reply_free(struct reply *reply);

#define auto_reply __attribute__((cleanup(reply_free)))

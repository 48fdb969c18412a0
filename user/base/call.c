#include "base/call.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int call_problem(struct reply *reply, int error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(reply->problem, sizeof(reply->problem), format, args);
	va_end(args);
	return -error;
}

bool socket_required(void)
{
	const char *value = getenv("BURSAR_REQUIRE");

	return value && *value && strcmp(value, "0") != 0;
}

int socket_name(const char *address, struct sockaddr_un *name)
{
	size_t length = strlen(address);
	bool abstract = *address == '@';

	if (length <= abstract)
		return -EINVAL;
	if (length >= sizeof(name->sun_path))
		return -ENAMETOOLONG;
	*name = (struct sockaddr_un){ .sun_family = AF_UNIX };
	memcpy(name->sun_path + abstract, address + abstract, length - abstract);
	return (int)(offsetof(struct sockaddr_un, sun_path) + length + !abstract);
}

static int not_reached(const char *address, int error, struct reply *reply)
{
	if (error == ECONNREFUSED && *address == '@')
		return call_problem(reply, error,
				    "cannot reach bursar at %s: the run has ended, or this process "
				    "is in another network namespace and cannot see " RUNS_FOLDER,
				    address);
	errno = error;
	return call_problem(reply, error, "cannot reach bursar at %s: %m", address);
}

int call_connect(const char *address, struct reply *reply)
{
	struct sockaddr_un name;
	int length = socket_name(address, &name);

	if (length < 0)
		return not_reached(address, -length, reply);

	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return not_reached(address, errno, reply);
	if (TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&name, length))) {
		int error = errno;

		close(fd);
		return not_reached(address, error, reply);
	}
	return fd;
}

int call_send(int fd, const struct wire_line *request, struct reply *reply)
{
	if (request->failed)
		return call_problem(reply, ENOMEM, "out of memory");
	if (request->length > WIRE_REQUEST_MAX)
		return call_problem(reply, EMSGSIZE, "a request is limited to %u bytes",
				    WIRE_REQUEST_MAX);
	for (size_t done = 0; done < request->length;) {
		ssize_t sent = TEMP_FAILURE_RETRY(
			send(fd, request->text + done, request->length - done, MSG_NOSIGNAL));

		/* A server that turned us away has left its reason to be read. */
		if (sent < 0 && errno == EPIPE)
			break;
		if (sent < 0)
			return call_problem(reply, errno, "cannot write to bursar: %m");
		done += sent;
	}
	return 0;
}

/* Only one request is ever outstanding, so nothing follows the newline. */
static ssize_t read_line(int fd, struct reply *reply)
{
	size_t used = 0, room = 0;

	while (!used || reply->line[used - 1] != '\n') {
		if (used > WIRE_REPLY_MAX)
			return call_problem(reply, EMSGSIZE, "bursar's reply is too long");
		if (used == room) {
			char *line = realloc(reply->line, room = room ? 2 * room : 1000);

			if (!line)
				return call_problem(reply, ENOMEM, "out of memory");
			reply->line = line;
		}

		ssize_t got = TEMP_FAILURE_RETRY(recv(fd, reply->line + used, room - used, 0));

		if (got <= 0)
			return call_problem(reply, ECONNRESET, "bursar closed the connection");
		used += got;
	}
	return (ssize_t)used - 1;
}

int call_receive(int fd, struct reply *reply)
{
	reply->message.count = 0;

	ssize_t length = read_line(fd, reply);

	if (length < 0)
		return (int)length;

	const char *fault = wire_parse(reply->line, length, &reply->message);

	if (fault)
		return call_problem(reply, EPROTO, "cannot read bursar's reply: %s", fault);
	if (!strcmp(reply->message.verb, "ok"))
		return 0;

	const char *message = wire_get(&reply->message, "message");

	return call_problem(reply, EREMOTEIO, "%s", message ? message : "bursar gave no reason");
}

int call(int fd, const struct wire_line *request, struct reply *reply)
{
	int error = call_send(fd, request, reply);

	return error ? error : call_receive(fd, reply);
}

void reply_free(struct reply *reply)
{
	free(reply->line);
	reply->line = nullptr;
	reply->message.count = 0;
}

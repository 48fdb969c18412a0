#include "lib/link.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/locate.h"

static thread_local char last_error[512];

const char *bursar_error(void)
{
	return last_error;
}

int refuse(int error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(last_error, sizeof(last_error), format, args);
	va_end(args);
	return -error;
}

int bursar_required(void)
{
	return socket_required();
}

static ino_t socket_inode(int fd)
{
	struct stat status;

	return fstat(fd, &status) || !S_ISSOCK(status.st_mode) ? 0 : status.st_ino;
}

int link_open(struct link *link)
{
	const char *address = socket_found();

	*link = (struct link){ .fd = -1, .pid = getpid() };
	if (!address)
		return refuse(ENOTCONN, "not under `bursar run`");
	link->fd = socket_connect(address, &link->reply);
	if (link->fd < 0)
		return refuse(-link->fd, "%s", link->reply.problem);
	link->inode = socket_inode(link->fd);
	return 0;
}

static bool is_intact(const struct link *link)
{
	return link->fd >= 0 && socket_inode(link->fd) == link->inode;
}

int link_call(struct link *link, const struct wire_line *request)
{
	if (link->pid != getpid())
		return refuse(ECHILD, "this span belongs to the process that began it");
	if (!is_intact(link))
		return refuse(EBADF, "the program closed fd %d, the socket to bursar", link->fd);

	int error = call(link->fd, request, &link->reply);

	return error ? refuse(-error, "%s", link->reply.problem) : 0;
}

void link_close(struct link *link)
{
	if (is_intact(link)) {
		/* A forked child's copy would keep the connection open. */
		if (link->pid == getpid())
			shutdown(link->fd, SHUT_RDWR);
		close(link->fd);
	}
	link->fd = -1;
	reply_free(&link->reply);
}

uint64_t link_number(const struct link *link, const char *key)
{
	int64_t number;

	return wire_integer(wire_get(&link->reply.message, key), &number) ? 0 : number;
}

void add_amount(struct wire_line *request, const char *key, uint64_t amount, const char *unit)
{
	char text[32];

	if (!amount)
		return;
	snprintf(text, sizeof(text), "%" PRIu64 "%s", amount, unit);
	wire_add(request, key, text);
}

void add_gauge(struct wire_line *request, const char *name, int64_t value, int64_t tolerance)
{
	char *text;

	if (asprintf(&text, "%s:%" PRId64 ":%" PRId64, name ? name : "", value, tolerance) < 0) {
		request->failed = true;
		return;
	}
	wire_add(request, "gauge", text);
	free(text);
}

void add_gauges(struct wire_line *request, const struct bursar_gauge *gauges, size_t count)
{
	for (size_t i = 0; i < count; i++)
		add_gauge(request, gauges[i].name, gauges[i].read(gauges[i].context),
			  gauges[i].tolerance);
}

int import_options(void *ours, size_t size, const void *theirs)
{
	memset(ours, 0, size);
	if (!theirs)
		return 0;

	size_t their_size = *(const size_t *)theirs;

	if (their_size < sizeof(size_t))
		return refuse(EINVAL, "the options have no size: declare them with BURSAR_INIT");
	for (size_t i = size; i < their_size; i++)
		if (((const char *)theirs)[i])
			return refuse(E2BIG, "an option is set that libbursar " BURSAR_VERSION
					     " does not know");
	memcpy(ours, theirs, their_size < size ? their_size : size);
	return 0;
}

int clear_result(struct bursar_result *result)
{
	if (!result)
		return 0;
	if (result->size < sizeof(*result))
		return refuse(EINVAL, "the result has no size: declare it with BURSAR_INIT");
	memset((char *)result + sizeof(result->size), 0, result->size - sizeof(result->size));
	return 0;
}

static enum bursar_verdict read_verdict(const struct link *link)
{
	static const char *const names[] = {
		[BURSAR_OK] = "ok",
		[BURSAR_LEAK] = "leak",
		[BURSAR_OVER_BUDGET] = "over_budget",
		[BURSAR_FAILED] = "failed",
		[BURSAR_DEFERRED] = "deferred",
		[BURSAR_SKIPPED] = "skipped",
	};
	const char *name = wire_get(&link->reply.message, "verdict");

	for (int verdict = BURSAR_OK; name && verdict <= BURSAR_SKIPPED; verdict++)
		if (!strcmp(name, names[verdict]))
			return verdict;
	return BURSAR_INCOMPLETE;
}

void fill_result(struct bursar_result *result, const struct link *link)
{
	const char *text = wire_get(&link->reply.message, "text");

	if (!result)
		return;
	result->verdict = read_verdict(link);
	result->killed = link_number(link, "killed") != 0;
	result->leaks = link_number(link, "leaks");
	result->wall_ns = link_number(link, "wall_ns");
	result->cpu_ns = link_number(link, "cpu_ns");
	result->wait_ns = link_number(link, "wait_ns");
	snprintf(result->text, sizeof(result->text), "%s", text ? text : "");
}

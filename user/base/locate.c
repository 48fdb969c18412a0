#include "base/locate.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ANCESTORS_MAX 4096
/* A run that is stopped does not answer. */
#define ANSWER_SECONDS 5

static thread_local char found[sizeof(RUNS_FOLDER) + sizeof(struct dirent)];

const char *agent_address(void)
{
	const char *address = getenv(AGENT_VARIABLE);

	return address && *address ? address : AGENT_SOCKET;
}

const char *agent_found(void)
{
	return access(agent_address(), F_OK) ? nullptr : agent_address();
}

unsigned long pid_namespace(void)
{
	struct stat namespace;

	return stat("/proc/self/ns/pid", &namespace) ? 0 : namespace.st_ino;
}

/* The start of a file in /proc, or "". procfs_read() is not for a library, since it can abort. */
static void read_start(const char *process, const char *name, char *text, size_t size)
{
	snprintf(text, size, "/proc/%s/%s", process, name);

	int fd = open(text, O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? 0 : read(fd, text, size - 1);

	text[got < 0 ? 0 : got] = '\0';
	if (fd >= 0)
		close(fd);
}

/*
 * The guardian is the subreaper of its run, so it stays an ancestor of every member. `searched_all`
 * is set if this PID namespace has no guardian above us.
 */
static const char *ask_ancestors(bool *searched_all)
{
	char process[16] = "self", text[256];

	for (int i = 0; i < ANCESTORS_MAX && !*searched_all; i++) {
		read_start(process, "stat", text, sizeof(text));

		const char *name_end = strrchr(text, ')');

		if (strstr(text, " (" GUARDIAN_NAME ") ")) {
			read_start(process, "cmdline", text, sizeof(text));
			return sscanf(text, GUARDIAN_NAME " %107[^\n]", found) == 1 ? found
										    : nullptr;
		}
		if (!name_end || sscanf(name_end, ") %*c %15s", process) != 1)
			break;
		*searched_all = !strcmp(process, "0");
	}
	return nullptr;
}

static bool has_us_as_member(const char *address)
{
	const struct timeval timeout = { .tv_sec = ANSWER_SECONDS };
	auto_wire struct wire_line hello = wire_start("hello");
	auto_reply struct reply reply = {};
	int fd = call_connect(address, &reply);

	if (fd < 0)
		return false;
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));

	int error = call(fd, &hello, &reply);

	close(fd);
	return !error;
}

/* Names sort by the time at which their runs began, so the last that knows us is the innermost. */
static const char *ask_runs(unsigned long except_namespace)
{
	struct dirent **entries;
	int count = scandir(RUNS_FOLDER, &entries, nullptr, alphasort);
	bool member = false;

	if (count < 0)
		return nullptr;
	while (count--) {
		const char *name = entries[count]->d_name, *last = strrchr(name, '-');

		if (!member && last && strtoul(last + 1, nullptr, 10) != except_namespace) {
			snprintf(found, sizeof(found), RUNS_FOLDER "/%s", name);
			member = has_us_as_member(found);
			snprintf(found, sizeof(found), "@%s", name);
		}
		free(entries[count]);
	}
	free(entries);
	return member ? found : nullptr;
}

static const char *given_address(bool *searched_all)
{
	const char *address = getenv(SOCKET_VARIABLE);

	return address && *address ? address : ask_ancestors(searched_all);
}

const char *socket_above(void)
{
	return given_address(&(bool){ false });
}

const char *socket_found(void)
{
	bool searched_all = false;

	return given_address(&searched_all) ?: ask_runs(searched_all ? pid_namespace() : 0) ?: agent_found();
}

/* The folder comes first, since in another network namespace anyone could take the name. */
int socket_connect(const char *address, struct reply *reply)
{
	char path[sizeof(found)];

	snprintf(path, sizeof(path), RUNS_FOLDER "/%s", address + 1);

	int fd = *address == '@' ? call_connect(path, reply) : -1;

	return fd < 0 ? call_connect(address, reply) : fd;
}

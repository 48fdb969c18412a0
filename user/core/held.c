#include "core/held.h"

#include <fcntl.h>
#include <string.h>

#include "base/procfs.h"
#include "core/peer.h"
#include "leaks/wording.h"

#define FDS_MAX 1024 /* it runs on the loop */

static bool is_socket(const char *link)
{
	return !strncmp(link, "socket:", strlen("socket:"));
}

struct job_output job_output_of(pid_t command)
{
	auto_close int dir = procfs_open(command);
	struct job_output output = {};

	for (int i = 0; i < 2; i++) {
		auto_free char *link = procfs_link(dir, i ? "fd/2" : "fd/1");

		if (link && (is_socket(link) || !strncmp(link, "pipe:", strlen("pipe:"))))
			snprintf(output.links[i], sizeof(output.links[i]), "%s", link);
	}
	return output;
}

static char *describe(pid_t pid, int fd, const char *link, const struct job_output *output)
{
	if (!strcmp(link, output->links[0]) || !strcmp(link, output->links[1]))
		return format_string("the job's %s",
				     strcmp(link, output->links[0]) ? "stderr" : "stdout");
	if (*link == '/')
		return fd_is_locked(pid, fd) ? format_string("a lock on %s", link) : nullptr;

	struct held_socket socket = is_socket(link) ? socket_of(pid, fd) : (struct held_socket){};

	return socket.listens ? socket_wording(&socket.facts, socket.name, socket.name_length)
			      : nullptr;
}

void list_held(pid_t pid, const struct job_output *output, struct sentences *held)
{
	auto_close int dir = procfs_is_ours() ? procfs_open(pid) : -1;
	auto_closedir DIR *fds = procfs_list(dir, "fd");
	int seen = 0;

	for (const char *fd; fds && seen++ < FDS_MAX && (fd = procfs_next_number(fds));) {
		auto_free char *link = procfs_link(dirfd(fds), fd);
		auto_free char *text =
			link ? describe(pid, (int)strtol(fd, nullptr, 10), link, output) : nullptr;

		if (text)
			sentences_add(held, text);
	}
}

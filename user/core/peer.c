#include "core/peer.h"

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/procfs.h"
#include "leaks/sockets.h"

static bool holds(int processes, const char *pid, const char *link)
{
	auto_free char *name = format_string("%s/fd", pid);
	auto_closedir DIR *fds = procfs_list(processes, name);

	for (const char *fd; fds && (fd = procfs_next_number(fds));) {
		auto_free char *target = procfs_link(dirfd(fds), fd);

		if (target && !strcmp(target, link))
			return true;
	}
	return false;
}

/* The numbers are of use only if /proc is our own namespace's. */
static pid_t holder_of(unsigned long long inode, uint64_t give_up)
{
	auto_free char *link = format_string("socket:[%llu]", inode);
	auto_closedir DIR *processes = procfs_list(AT_FDCWD, "/proc");
	auto_free char *self = procfs_link(AT_FDCWD, "/proc/self");

	if (!processes || !self || strtol(self, NULL, 10) != getpid())
		return 0;
	for (const char *pid; now_ns() < give_up && (pid = procfs_next_number(processes));)
		if (holds(dirfd(processes), pid, link))
			return (pid_t)strtol(pid, NULL, 10);
	return 0;
}

pid_t socket_peer(pid_t holder, const struct socket_facts *socket, uint64_t give_up)
{
	if (socket->family == AF_UNIX)
		return (pid_t)socket->peer_pid;
	if ((socket->family != AF_INET && socket->family != AF_INET6) ||
	    socket->type != SOCK_STREAM || !socket->remote_port || now_ns() >= give_up)
		return 0;

	auto_close int dir = procfs_open(holder);
	unsigned long long inode = dir < 0 ? 0 : sockets_far_end(dir, socket);

	return inode ? holder_of(inode, give_up) : 0;
}

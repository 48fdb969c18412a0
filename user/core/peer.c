#include "core/peer.h"

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/procfs.h"
#include "leaks/sockets.h"

bool can_write_to(pid_t pid, const char *link)
{
	auto_free char *path = format_string("/proc/%d/fd", pid);
	auto_closedir DIR *fds = procfs_list(AT_FDCWD, path);
	struct stat status;

	for (const char *fd; fds && (fd = procfs_next_number(fds));) {
		auto_free char *target = procfs_link(dirfd(fds), fd);

		if (target && !strcmp(target, link) &&
		    !fstatat(dirfd(fds), fd, &status, AT_SYMLINK_NOFOLLOW) &&
		    status.st_mode & S_IWUSR)
			return true;
	}
	return false;
}

pid_t writer_of(const char *link, uint64_t give_up)
{
	auto_closedir DIR *processes = procfs_is_ours() ? procfs_list(AT_FDCWD, "/proc") : NULL;

	for (const char *pid;
	     processes && now_ns() < give_up && (pid = procfs_next_number(processes));)
		if (can_write_to((pid_t)strtol(pid, NULL, 10), link))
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
	auto_free char *link = format_string("socket:[%llu]", inode);

	return inode ? writer_of(link, give_up) : 0;
}

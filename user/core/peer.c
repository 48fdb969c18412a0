#include "core/peer.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/procfs.h"
#include "leaks/sockets.h"

bool fd_is_locked(pid_t pid, int fd)
{
	auto_free char *path = format_string("/proc/%d/fdinfo/%d", pid, fd);
	auto_free char *info = procfs_read(AT_FDCWD, path, nullptr);

	return procfs_field(info, "lock:") >= 0;
}

bool holds_file(pid_t pid, const char *link, enum hold hold)
{
	auto_free char *path = format_string("/proc/%d/fd", pid);
	auto_closedir DIR *fds = procfs_list(AT_FDCWD, path);
	struct stat status;

	for (const char *fd; fds && (fd = procfs_next_number(fds));) {
		auto_free char *target = procfs_link(dirfd(fds), fd);

		if (!target || strcmp(target, link) != 0 ||
		    fstatat(dirfd(fds), fd, &status, AT_SYMLINK_NOFOLLOW))
			continue;
		if (hold == HOLDS_LOCKED
			    ? fd_is_locked(pid, (int)strtol(fd, nullptr, 10))
			    : status.st_mode & (hold == HOLDS_READABLE ? S_IRUSR : S_IWUSR))
			return true;
	}
	return false;
}

pid_t holder_of(const char *link, enum hold hold, pid_t except, uint64_t give_up)
{
	auto_closedir DIR *processes = procfs_is_ours() ? procfs_list(AT_FDCWD, "/proc") : nullptr;

	for (const char *name;
	     processes && now_ns() < give_up && (name = procfs_next_number(processes));) {
		pid_t pid = (pid_t)strtol(name, nullptr, 10);

		if (pid != except && holds_file(pid, link, hold))
			return pid;
	}
	return 0;
}

/* Returns the port. */
static __u16 read_address(int (*get)(int, __SOCKADDR_ARG, socklen_t *), int fd,
			  struct held_socket *socket, __u8 address[16])
{
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
		struct sockaddr_un local;
	} name = { .local = { 0 } };
	socklen_t size = sizeof(name);

	if (get(fd, &name.any, &size))
		return 0;
	if (name.any.sa_family == AF_UNIX && !socket->name_length) {
		socket->name_length = MIN(size - sizeof(sa_family_t), sizeof(socket->name));
		memcpy(socket->name, name.local.sun_path, socket->name_length);
	}
	if (name.any.sa_family == AF_INET6)
		memcpy(address, &name.v6.sin6_addr, sizeof(name.v6.sin6_addr));
	else
		memcpy(address, &name.v4.sin_addr, sizeof(name.v4.sin_addr));
	return ntohs(name.v4.sin_port);
}

static int socket_option(int fd, int name)
{
	int value[3] = {}; /* SO_PEERCRED begins with the PID */

	getsockopt(fd, SOL_SOCKET, name, value, &(socklen_t){ sizeof(value) });
	return value[0];
}

struct held_socket socket_of(pid_t pid, int fd)
{
	auto_close int pidfd = pidfd_open(pid, 0);
	auto_close int copy = pidfd_getfd(pidfd, fd, 0);
	struct held_socket socket = { .facts = { .family = socket_option(copy, SO_DOMAIN),
						 .type = socket_option(copy, SO_TYPE),
						 .peer_pid = socket_option(copy, SO_PEERCRED) },
				      .listens = socket_option(copy, SO_ACCEPTCONN) };
	struct stat status;

	socket.inode = socket.facts.family && !fstat(copy, &status) ? status.st_ino : 0;
	socket.facts.local_port = read_address(getsockname, copy, &socket, socket.facts.local);
	socket.facts.remote_port = read_address(getpeername, copy, &socket, socket.facts.remote);
	socket.facts.state = socket.listens ? TCP_LISTEN : TCP_ESTABLISHED;
	return socket;
}

char *unix_far_end(uint64_t inode)
{
	auto_close int diag = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
	const struct {
		struct nlmsghdr head;
		struct unix_diag_req body;
	} request = {
		{ .nlmsg_len = sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST },
		{ AF_UNIX, .udiag_ino = inode, UDIAG_SHOW_PEER, { UINT32_MAX, UINT32_MAX } }
	};
	struct {
		struct nlmsghdr head;
		struct unix_diag_msg body;
		struct nlattr first;
		uint32_t peer;
	} reply;

	if (send(diag, &request, sizeof(request), 0) < 0 ||
	    recv(diag, &reply, sizeof(reply), MSG_DONTWAIT) != sizeof(reply) ||
	    reply.head.nlmsg_type != SOCK_DIAG_BY_FAMILY ||
	    reply.first.nla_type != UNIX_DIAG_PEER || !reply.peer)
		return nullptr;
	return format_string("socket:[%u]", reply.peer);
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

	return inode ? holder_of(link, HOLDS_WRITABLE, 0, give_up) : 0;
}

#include "base/message.h"

#include <string.h>
#include <sys/socket.h>

#include "base/error.h"

union one_fd {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

int message_send(int socket, const void *data, size_t size, int fd)
{
	union one_fd control = { .bytes = { 0 } };
	struct iovec part = { (void *)data, size };
	struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };

	if (fd >= 0) {
		control.header.cmsg_len = CMSG_LEN(sizeof(fd));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(control.bytes + CMSG_LEN(0), &fd, sizeof(fd));
		message.msg_control = &control;
		message.msg_controllen = sizeof(control);
	}
	if (sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
		return fail_errno("cannot write to a socket");
	return 0;
}

ssize_t message_receive(int socket, void *data, size_t size, int *fd, int flags)
{
	union one_fd control;
	struct iovec part = { data, size };
	/* The padding of CMSG_SPACE() would let a second fd in. */
	struct msghdr message = { .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = CMSG_LEN(sizeof(*fd)) };
	ssize_t received = recvmsg(socket, &message, MSG_CMSG_CLOEXEC | flags);

	*fd = -1;
	if (received > 0 && CMSG_FIRSTHDR(&message))
		memcpy(fd, control.bytes + CMSG_LEN(0), sizeof(*fd));
	if (received <= 0 || !(message.msg_flags & MSG_CTRUNC))
		return received;
	errno = ETOOMANYREFS;
	return -1;
}

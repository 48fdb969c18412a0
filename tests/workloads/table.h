/*
 * The truth about this process's fd table, from the table itself. Call observe() after each change
 * and testify() before exit. Looking opens nothing, and these workloads are linked statically, so
 * every open and close in the process is one that observe() sees.
 */
#pragma once

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "workload.h"

/* Past the sizes at which the kernel grows a table: 64, 128 and 256. */
#define TABLE_SIZE 272

struct table {
	ino_t at_start[TABLE_SIZE], now[TABLE_SIZE]; /* 0 for a free slot */
	long opened, closed;
};

static inline void observe(struct table *table)
{
	for (int fd = 0; fd < TABLE_SIZE; fd++) {
		struct stat status;
		ino_t inode = fstat(fd, &status) ? 0 : status.st_ino ^ status.st_dev << 32;

		if (inode != table->now[fd]) {
			table->closed += table->now[fd] != 0;
			table->opened += inode != 0;
			table->now[fd] = inode;
		}
	}
}

/* What a process holds at its fork or exec is neither an open nor a leak. */
static inline void begin(struct table *table)
{
	observe(table);
	memcpy(table->at_start, table->now, sizeof(table->now));
	table->opened = table->closed = 0;
}

/* Prints one line of JSON: the counts, and the fds that /proc shows and that are new. */
static inline void testify(struct table *table)
{
	const char *separator = "";

	observe(table);
	printf("{\"pid\": %d, \"opened\": %ld, \"closed\": %ld, \"leaks\": [", getpid(),
	       table->opened, table->closed);
	for (int fd = 3; fd < TABLE_SIZE; fd++) {
		char link[32], target[256] = "";

		snprintf(link, sizeof(link), "/proc/thread-self/fd/%d", fd);
		if (table->now[fd] == table->at_start[fd] ||
		    readlink(link, target, sizeof(target) - 1) < 0)
			continue;
		printf("%s{\"pid\": %d, \"fd\": %d, \"path\": \"%s\"}", separator, getpid(), fd,
		       target);
		separator = ", ";
	}
	puts("]}");
	fflush(stdout);
}

/* Testifies ahead of an exec, which closes the close-on-exec fds and forgives the rest. */
static inline void testify_exec(struct table *table)
{
	observe(table);
	for (int fd = 0; fd < TABLE_SIZE; fd++)
		table->closed += fcntl(fd, F_GETFD) == FD_CLOEXEC;
	memcpy(table->at_start, table->now, sizeof(table->now));
	testify(table);
}

/* A message of one byte that carries one fd. */
struct parcel {
	struct msghdr message;
	struct iovec data;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	char byte;
};

static inline struct msghdr *wrap(struct parcel *parcel, int fd)
{
	struct cmsghdr header = { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };

	*parcel = (struct parcel){ .data = { &parcel->byte, 1 } };
	parcel->message = (struct msghdr){ .msg_iov = &parcel->data,
					   .msg_iovlen = 1,
					   .msg_control = parcel->control,
					   .msg_controllen = sizeof(parcel->control) };
	memcpy(parcel->control, &header, sizeof(header));
	memcpy(parcel->control + CMSG_LEN(0), &fd, sizeof(fd));
	return &parcel->message;
}

static inline void send_fd(int socket, int fd)
{
	struct parcel parcel;

	TRY(sendmsg(socket, wrap(&parcel, fd), 0));
}

static inline int receive_fd(int socket)
{
	struct parcel parcel;
	int fd;

	TRY(recvmsg(socket, wrap(&parcel, -1), 0));
	memcpy(&fd, parcel.control + CMSG_LEN(0), sizeof(fd));
	return fd;
}

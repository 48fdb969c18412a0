#include "core/awaited.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/select.h>
#include <sys/uio.h>

#include "base/memory.h"
#include "base/procfs.h"
#include "core/syscall_waits.h"

static void add(struct awaited_fds *fds, int fd, enum hold by)
{
	if (fd >= 0 && fds->count < AWAITED_MAX)
		fds->items[fds->count++] = (struct awaited_fd){ fd, by };
}

/* epoll's bits are poll's. */
static void add_events(struct awaited_fds *fds, int fd, unsigned events)
{
	if (events & (POLLIN | POLLOUT))
		add(fds, fd, events & POLLIN ? HOLDS_WRITABLE : HOLDS_READABLE);
}

static bool read_memory(pid_t pid, uint64_t address, void *to, size_t size)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's */
	const struct iovec from = { (void *)address, size };

	return process_vm_readv(pid, &(struct iovec){ to, size }, 1, &from, 1, 0) == (ssize_t)size;
}

static void add_polled(struct awaited_fds *fds, pid_t pid, uint64_t address, size_t count)
{
	struct pollfd polled[AWAITED_MAX];

	count = MIN(count, AWAITED_MAX);
	if (read_memory(pid, address, polled, count * sizeof(*polled)))
		for (size_t i = 0; i < count; i++)
			add_events(fds, polled[i].fd, (unsigned)polled[i].events);
}

static void add_selected(struct awaited_fds *fds, pid_t pid, uint64_t address, size_t count,
			 enum hold by)
{
	fd_set set = {};

	count = MIN(count, FD_SETSIZE);
	if (read_memory(pid, address, &set, howmany(count, NBBY)))
		for (int fd = 0; fd < (int)count; fd++)
			add(fds, FD_ISSET(fd, &set) ? fd : -1, by);
}

/* "tfd:        5 events:       19 data: ..." */
static void add_registered(struct awaited_fds *fds, pid_t pid, int epoll)
{
	auto_free char *path = format_string("/proc/%d/fdinfo/%d", pid, epoll);
	auto_free char *info = procfs_read(AT_FDCWD, path, nullptr);

	for (char *at = info; at && (at = strstr(at, "\ntfd:"));) {
		int fd = (int)strtol(at + strlen("\ntfd:"), &at, 10);

		at += strcspn(at, ":");
		add_events(fds, fd, *at ? strtoul(at + 1, nullptr, 16) : 0);
	}
}

struct awaited_fds awaited_fds(pid_t pid, int64_t syscall, const uint64_t args[SYSCALL_ARGUMENTS])
{
	const struct syscall_wait *wait = syscall_wait_of(syscall);
	struct awaited_fds fds = { .count = 0 };

	switch (wait ? wait->awaited : AWAITS_NO_FD) {
	case AWAITS_DATA:
		add(&fds, (int)args[0], HOLDS_WRITABLE);
		break;
	case AWAITS_ROOM:
		add(&fds, (int)args[0], HOLDS_READABLE);
		break;
	case AWAITS_LOCK:
		add(&fds, (int)args[0], HOLDS_LOCKED);
		break;
	case AWAITS_POLL:
		add_polled(&fds, pid, args[0], (uint32_t)args[1]);
		break;
	case AWAITS_SELECT:
		add_selected(&fds, pid, args[1], (uint32_t)args[0], HOLDS_WRITABLE);
		add_selected(&fds, pid, args[2], (uint32_t)args[0], HOLDS_READABLE);
		break;
	case AWAITS_EPOLL:
		add_registered(&fds, pid, (int)args[0]);
		break;
	default:
		break;
	}
	return fds;
}

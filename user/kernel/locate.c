/* Finding a file that a member has mapped, perhaps in another mount namespace, perhaps after its
 * exit. */
#include "kernel/locate.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/procfs.h"

#define KERNEL_MINOR_BITS 20

/* The workload can make a path lead anywhere, and merely opening a device or a FIFO has effects. */
static int open_if_same(int dir, const char *path, const struct file_event *event)
{
	auto_close int found = openat(dir, path, O_PATH | O_CLOEXEC);
	struct stat status;

	/*
	 * overlayfs gives its files another device, and may use the high bits of the inode number.
	 */
	if (found < 0 || fstat(found, &status) || !S_ISREG(status.st_mode) ||
	    (uint32_t)status.st_ino != (uint32_t)event->inode ||
	    (uint64_t)status.st_size != event->size)
		return -1;

	auto_free char *again = format_string("/proc/self/fd/%d", found);

	return open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static int through_process(const struct file_event *event, const char *path)
{
	auto_close int dir = procfs_open((pid_t)event->pid);
	auto_free char *below_root = format_string("root%s", path);

	if (dir < 0)
		return -1;

	int fd = open_if_same(dir, "exe", event);

	return fd >= 0 ? fd : open_if_same(dir, below_root, event);
}

/* A bind mount in a namespace that is gone may still be reachable through one of our own mounts. */
static int through_mounts(const struct file_event *event, const char *within)
{
	auto_free char *mounts = procfs_read(AT_FDCWD, "/proc/self/mountinfo", NULL);
	auto_free char *device = format_string("%u:%u", event->device >> KERNEL_MINOR_BITS,
					       event->device & ((1U << KERNEL_MINOR_BITS) - 1));
	int fd = -1;

	for (char *rest = mounts, *line; fd < 0 && (line = strsep(&rest, "\n"));) {
		char *fields[5];

		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			fields[i] = strsep(&line, " ");
		if (!line || strcmp(fields[2], device) != 0)
			continue;

		size_t root = strcmp(fields[3], "/") != 0 ? strlen(fields[3]) : 0;

		if (!strncmp(within, fields[3], root)) {
			auto_free char *path = format_string("%s%s", fields[4], within + root);

			fd = open_if_same(AT_FDCWD, path, event);
		}
	}
	return fd;
}

int locate_file(const struct file_event *event, const char *path, const char *within)
{
	int fd = open_if_same(AT_FDCWD, path, event);

	if (fd < 0)
		fd = through_process(event, path);
	return fd < 0 ? through_mounts(event, within) : fd;
}

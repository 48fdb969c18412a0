#include "kernel/locate.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/memory.h"
#include "base/procfs.h"
#include "base/worker.h"

#define KERNEL_MINOR_BITS 20
#define BCACHEFS_MAGIC 0xca451a4e

static bool is_same(int fd, const struct mapped_file *file)
{
	struct statfs system;
	struct stat status;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode) ||
	    (uint64_t)status.st_size != file->size)
		return false;
	if (status.st_dev == file->device && status.st_ino == file->inode)
		return true;
	/* These give a layer or a subvolume its own device, and may use the inode's high bits. */
	return (uint32_t)status.st_ino == (uint32_t)file->inode && !fstatfs(fd, &system) &&
	       (system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == BTRFS_SUPER_MAGIC ||
		system.f_type == BCACHEFS_MAGIC || system.f_type == FUSE_SUPER_MAGIC);
}

/* The workload can make a path lead anywhere, and merely opening a device or a FIFO has effects. */
static int open_if_same(int dir, const char *path, const struct mapped_file *file)
{
	auto_close int found = openat(dir, path, O_PATH | O_CLOEXEC);

	if (found < 0 || !is_same(found, file))
		return -1;

	auto_free char *again = format_string("/proc/self/fd/%d", found);

	return open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static int through_process(const struct mapped_file *file)
{
	auto_close int dir = procfs_open(file->pid);
	auto_free char *below_root = format_string("root%s", file->path);

	if (dir < 0)
		return -1;

	int fd = open_if_same(dir, "exe", file);

	return fd >= 0 ? fd : open_if_same(dir, below_root, file);
}

/* A bind mount in a namespace that is gone may still be reachable through one of our own mounts. */
static int through_mounts(const struct mapped_file *file)
{
	auto_free char *mounts = procfs_read(AT_FDCWD, "/proc/self/mountinfo", nullptr);
	auto_free char *device = format_string("%u:%u", major(file->device), minor(file->device));
	int fd = -1;

	for (char *rest = mounts, *line; fd < 0 && (line = strsep(&rest, "\n"));) {
		char *fields[5];

		for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
			fields[i] = strsep(&line, " ");
		if (!line || strcmp(fields[2], device) != 0)
			continue;

		size_t root = strcmp(fields[3], "/") != 0 ? strlen(fields[3]) : 0;

		if (!strncmp(file->within, fields[3], root)) {
			auto_free char *path =
				format_string("%s%s", fields[4], file->within + root);

			fd = open_if_same(AT_FDCWD, path, file);
		}
	}
	return fd;
}

int mapped_file_fd(struct mapped_file *file)
{
	int known = file->fd;

	if (known != NOT_LOOKED_FOR)
		return known;

	/* Another user's worker may be stuck looking for it, so this one does not wait for that. */
	auto_close int fd = open_if_same(AT_FDCWD, file->path, file);

	if (fd < 0)
		fd = through_process(file);
	if (fd < 0)
		fd = through_mounts(file);
	while (known < 0 && !atomic_compare_exchange_strong(&file->fd, &known, fd))
		;
	return known < 0 ? take_fd(&fd) : known;
}

static void locate(void *file)
{
	mapped_file_fd(file);
}

static void on_located(void *file)
{
	mapped_file_put(file);
}

struct mapped_file *mapped_file_new(const struct file_event *event, uid_t user, char *path,
				    char *within)
{
	struct mapped_file *file = must(malloc(sizeof(*file)));

	*file = (struct mapped_file){
		.id = event->id,
		.inode = event->inode,
		.size = event->size,
		.device = makedev(event->device >> KERNEL_MINOR_BITS,
				  event->device & ((1U << KERNEL_MINOR_BITS) - 1)),
		.pid = (pid_t)event->pid,
		.user = user,
		.path = path,
		.within = within,
		.references = 2,
		.fd = NOT_LOOKED_FOR,
	};
	work_start(WORK_LOCATE, user, locate, on_located, file);
	return file;
}

void mapped_file_put(struct mapped_file *file)
{
	if (!file || --file->references)
		return;
	close_later(WORK_LOCATE, file->user, file->fd);
	free(file->path);
	free(file->within);
	free(file);
}

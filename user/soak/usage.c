#include "soak/usage.h"

#include <dirent.h>
#include <fcntl.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/procfs.h"
#include "leaks/tasks.h"

static int64_t count_fds(int dir)
{
	int fd = openat(dir, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : must(fdopendir(fd));
	int64_t count = 0;

	if (!listing)
		return -1;
	for (const struct dirent *entry; (entry = readdir(listing));)
		count += entry->d_name[0] != '.';
	closedir(listing);
	return count;
}

int usage_add(struct usage *usage, int dir)
{
	auto_free char *status = procfs_read(dir, "status", NULL);
	/* Unlike the counters in `status`, this is exact. */
	auto_free char *memory = status ? procfs_read(dir, "smaps_rollup", NULL) : NULL;
	int64_t fds = memory ? count_fds(dir) : -1;

	if (fds < 0)
		return fail_errno("cannot read the worker's memory and fds in /proc");
	usage->rss_bytes += 1024 * (procfs_field(memory, "Rss:") + procfs_field(memory, "Swap:"));
	usage->fds += fds;
	usage->threads += procfs_field(status, "Threads:");
	return 0;
}

/* A zombie has no memory to read, but piling them up is a leak, so each counts as a thread. */
static int add_descendant(struct usage *usage, pid_t pid)
{
	auto_free char *path = format_string("/proc/%d", pid);
	auto_close int dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int error = dir < 0 ? -ENOENT : usage_add(usage, dir);
	auto_free char *status = error ? procfs_read(dir, "status", NULL) : NULL;

	if (!status)
		return 0;
	if (procfs_field(status, "VmSize:") >= 0)
		return error;
	usage->threads++;
	return 0;
}

int usage_of_tree(struct usage *usage, int dir)
{
	struct task root;

	*usage = (struct usage){ 0 };

	int error = usage_add(usage, dir);

	if (error || !task_read(dir, ".", &root))
		return error;

	auto_tasks struct tasks descendants = tasks_descendants(root.id);

	vec_foreach(descendant, &descendants.list)
		error = error ?: add_descendant(usage, descendant->id);
	return error;
}

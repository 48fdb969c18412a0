#include "launch/descendants.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/procfs.h"

/* Deeper ones come within reach as those above them die. */
#define DEPTH_MAX 128
#define KILL_TIMEOUT (10 * SECOND)

struct walk {
	int signal;
	pid_t group;
	const struct spared *spared;
	unsigned signalled;
};

pid_t group_in_procfs(void)
{
	auto_free char *status = procfs_read(AT_FDCWD, "/proc/self/status", NULL);

	return status ? (pid_t)procfs_field(status, "NSpgid:") : 0;
}

/* A rule may match thousands of brief processes, and we need fds to find whom to signal. */
static void forget_reaped(struct spared *spared)
{
	size_t kept = 0;

	vec_foreach(folder, &spared->folders)
		if (faccessat(*folder, "stat", F_OK, 0) && (errno == ESRCH || errno == ENOENT))
			close(*folder);
		else
			spared->folders.items[kept++] = *folder;
	spared->folders.count = kept;
}

void spared_add(struct spared *spared, pid_t pid)
{
	forget_reaped(spared);

	int folder = procfs_open(pid);

	if (folder >= 0)
		*vec_push(&spared->folders) = folder;
}

static bool is_spared(const struct spared *spared, int folder)
{
	struct stat this, that;

	vec_foreach(other, &spared->folders)
		if (!fstat(folder, &this) && !fstat(*other, &that) && this.st_ino == that.st_ino)
			return true;
	return false;
}

static void visit_children(struct walk *walk, int folder, int64_t number, int depth);

/* The folder stays bound to its process, which is no stranger if it is still `parent`'s. */
static void visit(struct walk *walk, const char *number, int64_t parent, int depth)
{
	auto_free char *path = format_string("/proc/%s", number);
	auto_close int folder = open(path, O_RDONLY | O_DIRECTORY);
	auto_free char *status = folder < 0 ? NULL : procfs_read(folder, "status", NULL);
	bool all = walk->group == ALL_GROUPS;

	if (procfs_field(status, "PPid:") != parent || is_spared(walk->spared, folder))
		return;
	/* A parent that died first would hide its children; with KILL the next round has them. */
	if (depth < DEPTH_MAX && !all)
		visit_children(walk, folder, procfs_field(status, "Tgid:"), depth + 1);
	if (all || procfs_field(status, "NSpgid:") == walk->group)
		walk->signalled += !pidfd_send_signal(folder, walk->signal, NULL, 0);
	if (depth < DEPTH_MAX && all)
		visit_children(walk, folder, procfs_field(status, "Tgid:"), depth + 1);
}

static void visit_children(struct walk *walk, int folder, int64_t number, int depth)
{
	auto_closedir DIR *threads = procfs_list(folder, "task");

	for (const char *thread; threads && (thread = procfs_next_number(threads));) {
		auto_free char *name = format_string("%s/children", thread);
		auto_free char *children = procfs_read(dirfd(threads), name, NULL);

		for (char *rest = children, *child; (child = strsep(&rest, " ")) && *child;)
			visit(walk, child, number, depth);
	}
}

unsigned descendants_signal(int signal, pid_t group, const struct spared *spared)
{
	struct walk walk = { signal, group, spared, 0 };
	auto_close int self = open("/proc/self", O_RDONLY | O_DIRECTORY);
	auto_free char *status = procfs_read(self, "status", NULL);

	if (status)
		visit_children(&walk, self, procfs_field(status, "Tgid:"), 0);
	return walk.signalled;
}

/* What a dying process leaves behind becomes our child: a round that finds nothing is the last. */
void descendants_kill(const struct spared *spared, void (*reap)(void *context), void *context)
{
	uint64_t give_up = now_ns() + KILL_TIMEOUT;

	for (int round = 0; descendants_signal(SIGKILL, ALL_GROUPS, spared) && now_ns() < give_up;
	     round++) {
		reap(context);
		if (round > 100)
			poll(NULL, 0, 1);
	}
}

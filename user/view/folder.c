#include "view/folder.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/procfs.h"

#define FOLDER_FLAGS (O_PATH | O_DIRECTORY | O_CLOEXEC)
#define LINKS_MAX 40

static int walk(int from, const char *path, int *links_left);

static int follow(int parent, const char *name, int link, uid_t owner, int *links_left)
{
	char target[PATH_MAX] = "";
	struct statfs filesystem;
	struct stat reached;

	if (--*links_left < 0)
		return fail(ELOOP, "'%s' is a symlink that cannot be followed", name);
	/* The text of a link such as /proc/PID/root does not say where it leads. */
	if (!fstatfs(parent, &filesystem) && filesystem.f_type == PROC_SUPER_MAGIC) {
		int folder = openat(parent, name, FOLDER_FLAGS);

		return folder < 0 ? fail_errno("folder '%s'", name) : folder;
	}
	if (readlinkat(link, "", target, sizeof(target) - 1) < 0)
		return fail_errno("symlink '%s'", name);

	auto_close int folder = walk(parent, target, links_left);

	if (folder >= 0 && owner != 0 && owner != geteuid() &&
	    (fstat(folder, &reached) || reached.st_uid != owner))
		return fail(
			EACCES,
			"'%s' is a symlink of user %u to a folder that is not theirs; name that "
			"folder itself",
			name, owner);
	return take_fd(&folder);
}

static int step(int parent, const char *name, int *links_left)
{
	auto_close int fd = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat found;

	if (fd < 0 || fstat(fd, &found))
		return fail_errno("folder '%s'", name);
	if (S_ISLNK(found.st_mode))
		return follow(parent, name, fd, found.st_uid, links_left);
	if (!S_ISDIR(found.st_mode))
		return fail(ENOTDIR, "'%s' is not a folder", name);
	return take_fd(&fd);
}

static int walk(int from, const char *path, int *links_left)
{
	auto_free char *names = must(strdup(path));
	int folder = step(from, *path == '/' ? "/" : ".", links_left);
	char *rest = nullptr;

	for (char *name = strtok_r(names, "/", &rest); name && folder >= 0;
	     name = strtok_r(nullptr, "/", &rest)) {
		int parent = folder;

		folder = step(parent, name, links_left);
		close(parent);
	}
	return folder;
}

int folder_open(const char *path)
{
	int links_left = LINKS_MAX;

	return walk(AT_FDCWD, path, &links_left);
}

/* Another folder may have been moved to the name since ours was made, so only an empty one will do.
 */
static void give_away(int folder, const struct stat *like)
{
	auto_closedir DIR *entries = procfs_list(folder, ".");
	int count = 0;

	while (entries && readdir(entries))
		count++;
	if (count == 2)
		(void)!fchownat(folder, "", like->st_uid, like->st_gid, AT_EMPTY_PATH);
}

int folder_remake(const char *path, const struct stat *like)
{
	auto_free char *names = must(strdup(path));
	int links_left = 0, folder = step(AT_FDCWD, "/", &links_left);
	char *rest = nullptr;

	for (char *name = strtok_r(names, "/", &rest); name && folder >= 0;
	     name = strtok_r(nullptr, "/", &rest)) {
		auto_close int parent = folder;
		bool made = !mkdirat(parent, name, (like->st_mode & 0777) | S_IRWXU);

		folder = step(parent, name, &links_left);
		if (made && folder >= 0)
			give_away(folder, like);
	}
	return folder;
}

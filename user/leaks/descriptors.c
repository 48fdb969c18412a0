#include "leaks/descriptors.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/procfs.h"
#include "leaks/wording.h"

#define ANONYMOUS "anon_inode:"

static unsigned long long info_number(const char *info, const char *key, int base)
{
	const char *at = strstr(info, key);

	return at ? strtoull(at + strlen(key), nullptr, base) : 0;
}

/* fcntl() changes flags in place, so they count only where they may tell two opens apart. */
static unsigned identifying_flags(unsigned flags, mode_t mode)
{
	if (S_ISSOCK(mode) || S_ISFIFO(mode))
		return flags & O_ACCMODE;
	return S_ISCHR(mode) ? flags & ~(O_NONBLOCK | O_ASYNC) : flags;
}

/* Most anonymous files share one inode. These lines of fdinfo are fixed for a file's life. */
static void put_anonymous(FILE *id, const char *path, const char *info)
{
	static const char *const keys[] = { "eventfd-id:", "clockid:", "map_id:",
					    "prog_id:",	   "link_id:", "btf_id:" };

	fprintf(id, " %s", path + strlen(ANONYMOUS));
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (procfs_field(info, keys[i]) >= 0)
			fprintf(id, " %s%lld", keys[i], (long long)procfs_field(info, keys[i]));
}

static char *id_text(const char *number, const char *path, char *info, const struct statx *status)
{
	unsigned flags = info_number(info, "\nflags:", 8);
	char *text;
	FILE *id = open_text(&text);

	fprintf(id, "%s mount:%llu inode:%llu flags:%#o", number,
		info_number(info, "\nmnt_id:", 10), info_number(info, "\nino:", 10),
		identifying_flags(flags, status->stx_mode));
	/*
	 * A new file often gets the inode of one just deleted. Only for writers: under a reader,
	 * overlayfs may yet copy the file up, which renews its birth time.
	 */
	if (!strncmp(path, ANONYMOUS, strlen(ANONYMOUS)))
		put_anonymous(id, path, info);
	else if (S_ISREG(status->stx_mode) && flags & O_ACCMODE && status->stx_mask & STATX_BTIME)
		fprintf(id, " born:%lld.%09u", (long long)status->stx_btime.tv_sec,
			status->stx_btime.tv_nsec);
	fclose(id);
	return text;
}

static int add_descriptor(int links, int infos, const char *number, struct proc_entries *entries,
			  struct tallies *tallies)
{
	auto_free char *info = procfs_read(infos, number, nullptr);

	if (!info)
		return errno == ENOENT || errno == ESRCH ? 0
							 : fail_errno("cannot read fd %s", number);

	auto_free char *path = procfs_link(links, number);
	struct statx status = {};

	if (!path && errno == ENOENT)
		return 0;
	/* An overlong path, or a server that is down, costs the description but not the fd. */
	path = path ?: must(strdup("?"));
	statx(links, number, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO | STATX_BTIME, &status);

	auto_free char *kind = fd_kind(status.stx_mode, path);
	int64_t target = strcmp(kind, "pidfd") ? 0 : procfs_field(info, "Pid:");
	uint64_t inode = info_number(info, "\nino:", 10);
	/* When overlayfs copies an open file up, statx() may begin to describe the copy. */
	uint64_t device =
		status.stx_ino == inode ? makedev(status.stx_dev_major, status.stx_dev_minor) : 0;
	struct proc_entry entry = {
		.resource = { RESOURCE_FD, info_number(info, "\nflags:", 8) & O_CLOEXEC,
			      .number = strtoul(number, nullptr, 10), .type = kind, .path = path },
		.id = { id_text(number, path, info, &status), device,
			target > 0 ? (pid_t)target : 0 },
		.file.inode = inode,
	};

	entries_add(entries, entry);
	tallies_add_fd(tallies, infos, info);
	return 0;
}

int descriptors_read(int dir, struct proc_entries *entries, struct tallies *tallies)
{
	auto_closedir DIR *links = procfs_list(dir, "fd");
	auto_close int infos = links ? openat(dir, "fdinfo", O_PATH | O_CLOEXEC) : -1;
	int error = 0;

	if (infos < 0)
		return fail_errno("cannot list the fds");
	for (const char *number; !error && (number = procfs_next_number(links));)
		error = add_descriptor(dirfd(links), infos, number, entries, tallies);
	return error;
}

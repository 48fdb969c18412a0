#include "leaks/tallies.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "base/error.h"
#include "base/procfs.h"

#define GUARD_MAX (64 << 10)
#define STACK_IF_UNLIMITED (2 << 20)
#define STACK_CACHE (40 << 20) /* glibc keeps this much of the stacks of joined threads */

/* "tfd:        7 events:       19 data:                7  pos:0 ino:1a2b sdev:e" */
static bool is_still_open(int infos, const char *registration)
{
	auto_free char *name =
		format_string("%ld", strtol(registration + strlen("tfd:"), nullptr, 10));
	auto_free char *info = procfs_read(infos, name, nullptr);
	const char *then = strstr(registration, " ino:"), *now = procfs_value(info, "ino:");

	return then && now &&
	       strtoull(then + strlen(" ino:"), nullptr, 16) == strtoull(now, nullptr, 10);
}

void tallies_add_fd(struct tallies *tallies, int infos, const char *info)
{
	for (const char *line = info; (line = strchr(line, '\n'));) {
		line++;
		if (!strncmp(line, "inotify wd:", strlen("inotify wd:"))) {
			tallies->count[TALLY_INOTIFY]++;
		} else if (!strncmp(line, "tfd:", strlen("tfd:"))) {
			tallies->count[TALLY_EPOLL]++;
			tallies->benign[TALLY_EPOLL] += is_still_open(infos, line);
		}
	}
}

/* That of a thread whose attributes name no size. */
static uint64_t default_stack_size(int dir)
{
	auto_free char *limits = procfs_read(dir, "limits", nullptr);
	int64_t limit = procfs_field(limits, "Max stack size");

	return limit > 0 ? limit : STACK_IF_UNLIMITED;
}

static bool is_stack(const struct mapping *guard, const struct mapping *above, uint64_t size)
{
	return guard->inaccessible && guard->bytes <= GUARD_MAX && !guard->id.inode &&
	       above->id.base == guard->id.base + guard->bytes && above->bytes == size &&
	       !above->id.inode;
}

/* Stacks of other sizes are left out: those of coroutines have the same shape. */
void tallies_add_mappings(struct tallies *tallies, int dir, const struct mappings *by_address)
{
	auto_free char *status = procfs_read(dir, "status", nullptr);
	const struct mapping *mappings = by_address->list.items;
	int64_t threads = procfs_field(status, "Threads:"), stacks = 0;
	uint64_t size = default_stack_size(dir);

	for (size_t i = 1; i < by_address->list.count; i++)
		stacks += is_stack(&mappings[i - 1], &mappings[i], size);

	/* The first thread's stack is the kernel's. */
	int64_t unused = threads > 0 ? MAX(stacks - (threads - 1), 0) : 0;

	tallies->count[TALLY_MAPPINGS] += (int64_t)by_address->list.count;
	tallies->count[TALLY_UNJOINED] += unused;
	tallies->benign[TALLY_UNJOINED] += MIN(unused, (int64_t)(STACK_CACHE / size));
}

int tallies_add(struct tallies *tallies, int dir)
{
	auto_closedir DIR *infos = procfs_list(dir, "fdinfo");
	auto_mappings struct mappings mappings = {};
	int error =
		infos ? mappings_read(&mappings, dir, false) : fail_errno("cannot list the fds");

	if (error)
		return error;
	tallies_add_mappings(tallies, dir, &mappings);
	for (const char *number; (number = procfs_next_number(infos));) {
		auto_free char *info = procfs_read(dirfd(infos), number, nullptr);

		if (info)
			tallies_add_fd(tallies, dirfd(infos), info);
	}
	return 0;
}

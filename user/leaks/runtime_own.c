#include "leaks/runtime_own.h"

#include <fcntl.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include "base/procfs.h"

/* Go watches all of a program's files edge-triggered. Before 1.23 a pipe woke its poller. */
static void find_go_wakeup(struct runtime_own *own, int dir, uint64_t epoll)
{
	auto_free char *name = format_string("fdinfo/%" PRIu64, epoll);
	auto_free char *info = procfs_read(dir, name, nullptr);

	for (char *rest = info, *line; (line = strsep(&rest, "\n"));) {
		const char *events = strstr(line, " events:"), *inode = strstr(line, " ino:");

		if (events && inode && !(strtoul(strchr(events, ':') + 1, nullptr, 16) & EPOLLET))
			*vec_push(&own->pipes) = strtoull(strchr(inode, ':') + 1, nullptr, 16);
	}
}

/*
 * Both are started as `python -c '...; main(FD, ...)'`, and end when the pipe that is the tracker's
 * first argument, or the server's second, is closed. The server's workers have its arguments too.
 */
static void find_python_helper(struct runtime_own *own, pid_t pid, pid_t parent)
{
	static const char *const calls[] = {
		"from multiprocessing.resource_tracker import main;main(",
		"from multiprocessing.forkserver import main; main(",
	};
	auto_close int dir = procfs_open(pid);
	auto_free char *line = procfs_command_line(dir, nullptr);
	struct proc_stat task;
	struct stat pipe;

	if (!line || !proc_stat_at(dir, ".", &task) || proc_own_id(task.parent) != parent)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		const char *call = strstr(line, calls[i]);
		const char *before = call ? strchr(call, i ? ',' : '(') : nullptr;

		if (!before)
			continue;

		auto_free char *fd = format_string("fd/%ld", strtol(before + 1, nullptr, 10));

		*vec_push(&own->helpers) = pid;
		if (!fstatat(dir, fd, &pipe, 0) && S_ISFIFO(pipe.st_mode))
			*vec_push(&own->pipes) = pipe.st_ino;
	}
}

static bool is_a(const struct proc_entry *entry, const char *type)
{
	return entry->resource.type && !strcmp(entry->resource.type, type);
}

struct runtime_own runtime_own_find(const struct snapshot *snapshot, pid_t pid)
{
	struct runtime_own own = {};

	vec_foreach(entry, &snapshot->entries.list) {
		if (snapshot->is_go && is_a(entry, "epoll"))
			find_go_wakeup(&own, snapshot->dir, entry->resource.number);
		else if (is_a(entry, "alive"))
			find_python_helper(&own, (pid_t)entry->resource.pid, pid);
	}
	return own;
}

bool runtime_owns(const struct runtime_own *own, const struct proc_entry *entry)
{
	vec_foreach(inode, &own->pipes)
		if (is_a(entry, "pipe") && *inode == entry->file.inode)
			return true;
	vec_foreach(pid, &own->helpers)
		if (is_a(entry, "alive") && *pid == (pid_t)entry->resource.pid)
			return true;
	return false;
}

void runtime_own_free(struct runtime_own *own)
{
	vec_free(&own->pipes);
	vec_free(&own->helpers);
}

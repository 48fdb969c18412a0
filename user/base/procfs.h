/* Reading about one process in /proc, without being fooled by PID reuse or PID namespaces. */
#pragma once

#include <dirent.h>
#include <stdint.h>
#include <sys/types.h>

/*
 * The /proc directory of the process that has `pid` in our PID namespace, even where /proc was
 * mounted for an outer one. The fd stays bound to that process. Returns it, or a negative errno.
 */
int procfs_open(pid_t pid);

/* The whole of a file below `dir`, with a NUL after it, or nullptr and errno. `length` may be
 * nullptr. */
char *procfs_read(int dir, const char *name, size_t *length);
/* The same for a file in the folder of the process that has `pid` in our PID namespace. */
char *procfs_read_of(pid_t pid, const char *name);
/* A process's arguments with spaces between them, or nullptr. `first`, if not nullptr, gets
 * argv[0]. */
char *procfs_command_line(int dir, char **first);

/* What follows `key` where that starts a line of `text`, or nullptr. `text` may be nullptr. */
char *procfs_value(const char *text, const char *key);
/* The same as a number, or -1. */
int64_t procfs_field(const char *text, const char *key);

/* The numbers on such a line, as of "Uid:" or "NSpid:". The rest of `at` is zero. */
struct procfs_numbers {
	int64_t at[33]; /* PID namespaces nest 32 deep */
	size_t count;
};

struct procfs_numbers procfs_numbers(const char *text, const char *key);
/* A process's ids from the namespace of /proc inwards. The first is -1 once it is reaped. */
struct procfs_numbers procfs_pidfd_ids(int pidfd);
/* Whether /proc numbers processes as our PID namespace does. */
bool procfs_is_ours(void);

/* Where a link below `dir` leads, or nullptr and errno. */
char *procfs_link(int dir, const char *name);

/* A folder below `dir`, or nullptr and errno; and its next entry that is a number, or nullptr. */
DIR *procfs_list(int dir, const char *name);
const char *procfs_next_number(DIR *folder);

static inline void cleanup_folder(DIR **folder)
{
	if (*folder)
		closedir(*folder);
}

#define auto_closedir __attribute__((cleanup(cleanup_folder)))

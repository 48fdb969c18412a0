#include "base/procfs.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/memory.h"

char *procfs_read(int dir, const char *name, size_t *length)
{
	auto_close int fd = openat(dir, name, O_RDONLY | O_CLOEXEC);
	size_t used = 0, room = 4096;
	ssize_t got;

	if (fd < 0)
		return nullptr;

	char *text = must(malloc(room));

	while ((got = read(fd, text + used, room - used - 1)) > 0) {
		used += got;
		if (room - used < 1024)
			text = must(realloc(text, room *= 2));
	}
	if (got < 0) {
		free(text);
		return nullptr;
	}
	text[used] = '\0';
	if (length)
		*length = used;
	return text;
}

char *procfs_read_of(pid_t pid, const char *name)
{
	auto_close int dir = procfs_open(pid);

	return dir < 0 ? nullptr : procfs_read(dir, name, nullptr);
}

char *procfs_command_line(int dir, char **first)
{
	size_t length = 0;
	char *line = procfs_read(dir, "cmdline", &length);

	if (line && first)
		*first = must(strdup(line));
	for (size_t at = 0; line && at + 1 < length; at++)
		line[at] = (char)(line[at] ?: ' ');
	return line;
}

char *procfs_value(const char *text, const char *key)
{
	for (char *at = (char *)text; at && (at = strstr(at, key)); at++)
		if (at == text || at[-1] == '\n')
			return at + strlen(key);
	return nullptr;
}

int64_t procfs_field(const char *text, const char *key)
{
	const char *at = procfs_value(text, key);

	return at ? strtoll(at, nullptr, 10) : -1;
}

struct procfs_numbers procfs_numbers(const char *text, const char *key)
{
	struct procfs_numbers numbers = {};
	char *at = procfs_value(text, key);

	while (at && *at == '\t' && numbers.count < ARRAY_SIZE(numbers.at))
		numbers.at[numbers.count++] = strtoll(at, &at, 10);
	return numbers;
}

char *procfs_link(int dir, const char *name)
{
	char target[PATH_MAX];
	ssize_t length = readlinkat(dir, name, target, sizeof(target));

	return length < 0 ? nullptr : must(strndup(target, length));
}

DIR *procfs_list(int dir, const char *name)
{
	auto_close int fd = openat(dir, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? nullptr : fdopendir(fd);

	/* It also fails if the process has exited since the open. */
	if (folder)
		take_fd(&fd);
	else if (errno == ENOMEM)
		out_of_memory();
	return folder;
}

const char *procfs_next_number(DIR *folder)
{
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (isdigit((unsigned char)*entry->d_name))
			return entry->d_name;
	return nullptr;
}

struct procfs_numbers procfs_pidfd_ids(int pidfd)
{
	auto_free char *name = format_string("/proc/self/fdinfo/%d", pidfd);
	auto_free char *info = procfs_read(AT_FDCWD, name, nullptr);

	return procfs_numbers(info, procfs_value(info, "NSpid:") ? "NSpid:" : "Pid:");
}

bool procfs_is_ours(void)
{
	auto_free char *self = procfs_link(AT_FDCWD, "/proc/self");

	return self && strtol(self, nullptr, 10) == getpid();
}

int procfs_open(pid_t pid)
{
	auto_close int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);

	if (pidfd < 0)
		return -errno;

	int64_t number = procfs_pidfd_ids(pidfd).at[0];
	auto_free char *path = format_string("/proc/%lld", (long long)number);
	auto_close int dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return dir >= 0 && procfs_pidfd_ids(pidfd).at[0] == number ? take_fd(&dir) : -ESRCH;
}

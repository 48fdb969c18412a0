#include "view/destination.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/units.h"
#include "view/folder.h"

struct destination {
	char *path;
	const char *name;  /* the last part of path */
	char *folder_path; /* resolved, to find the folder again if it is removed */
	int folder;
	int stream;	 /* what is written in place, or -1 */
	bool truncate;	 /* the stream is a file that is mounted over its name */
	struct stat was; /* the stream, or the regular file to be replaced, or zeroes */
};

static bool same_file(const struct stat *one, const struct stat *other)
{
	return one->st_mode && one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

/* `text` as a number from 0 to `most`, or -1. */
static int64_t whole_number(const char *text, uint64_t most)
{
	uint64_t value;

	return !text || parse_count(text, most, &value) ? -1 : (int64_t)value;
}

/* SUDO_UID or SUDO_GID; -1, which chown() takes as "leave it", when not root under sudo. */
static id_t invoker(const char *variable)
{
	return (id_t)(geteuid() ? -1 : whole_number(getenv(variable), UINT_MAX));
}

/* Opening these anew would lose the offset that we share with the command, and fail on a socket. */
static int inherited_fd(const char *path)
{
	static const char *const folders[] = { "/dev/fd/", "/proc/self/fd/" };

	if (!strcmp(path, "-") || !strcmp(path, "/dev/stdout"))
		return STDOUT_FILENO;
	if (!strcmp(path, "/dev/stderr"))
		return STDERR_FILENO;
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		if (!strncmp(path, folders[i], strlen(folders[i])))
			return (int)whole_number(path + strlen(folders[i]), INT_MAX);
	return -1;
}

static int adopt_stream(struct destination *to, int fd)
{
	to->stream = fd;
	return fd < 0 || fstat(fd, &to->was) ? fail_errno("opening it") : 0;
}

static int open_inherited(struct destination *to, int fd)
{
	/* An fd that is close-on-exec was not inherited: it is one of our own. */
	if (fcntl(fd, F_GETFD) || (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return fail(EBADF, "fd %d is not open for writing", fd);
	return adopt_stream(to, fcntl(fd, F_DUPFD_CLOEXEC, 3));
}

static int open_in_place(struct destination *to, int flags)
{
	return adopt_stream(to,
			    openat(to->folder, to->name, O_WRONLY | O_NOCTTY | O_CLOEXEC | flags));
}

/* Links in /dev and /proc are the system's own, and must never be replaced. */
static bool holds_system_links(int folder)
{
	struct statfs filesystem;
	struct stat here, dev;

	if (!fstatfs(folder, &filesystem) && filesystem.f_type == PROC_SUPER_MAGIC)
		return true;
	return !fstat(folder, &here) && !stat("/dev", &dev) && same_file(&here, &dev);
}

struct draft_name {
	char text[32];
};

static struct draft_name draft_name(void)
{
	struct draft_name name;
	uint64_t salt;

	if (getrandom(&salt, sizeof(salt), GRND_NONBLOCK) < 0)
		salt = now_ns();
	snprintf(name.text, sizeof(name.text), ".bursar-%016llx", (unsigned long long)salt);
	return name;
}

static int create_unnamed(const struct destination *to)
{
	return openat(to->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
}

static int create_named(const struct destination *to, const char *name)
{
	return openat(to->folder, name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
}

static int check_replaceable(const struct destination *to)
{
	struct draft_name draft = draft_name();

	if (to->was.st_mode && faccessat(to->folder, to->name, W_OK, AT_EACCESS))
		return fail_errno("the file there");

	auto_close int fd = create_unnamed(to);

	if (fd >= 0)
		return 0;
	fd = create_named(to, draft.text);
	if (fd < 0)
		return fail_errno("its folder");
	unlinkat(to->folder, draft.text, 0);
	return 0;
}

static bool is_mount_point(const struct destination *to)
{
	struct statx about;

	return !statx(to->folder, to->name, AT_SYMLINK_NOFOLLOW, 0, &about) &&
	       about.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

static int open_entry(struct destination *to)
{
	struct stat found;

	if (fstatat(to->folder, to->name, &found, AT_SYMLINK_NOFOLLOW))
		return errno == ENOENT ? check_replaceable(to) : fail_errno("its name");
	if (S_ISDIR(found.st_mode))
		return fail(EISDIR, "it is a folder; name a file");
	if (S_ISLNK(found.st_mode))
		return holds_system_links(to->folder) ? open_in_place(to, O_APPEND)
						      : check_replaceable(to);
	if (S_ISREG(found.st_mode) && !is_mount_point(to)) {
		to->was = found;
		return check_replaceable(to);
	}
	to->truncate = S_ISREG(found.st_mode);

	int error = open_in_place(to, O_NOFOLLOW);

	return error || same_file(&found, &to->was) ? error : fail(EAGAIN, "it keeps changing");
}

static int open_path(struct destination *to, bool append)
{
	const char *slash = strrchr(to->path, '/');
	int fd = inherited_fd(to->path);

	to->name = slash ? slash + 1 : to->path;
	if (fd >= 0)
		return open_inherited(to, fd);
	if (!*to->name)
		return fail(EISDIR, "name a file");

	auto_free char *folder = format_string("%.*s.", (int)(to->name - to->path), to->path);

	to->folder = folder_open(folder);
	if (to->folder < 0)
		return to->folder;
	to->folder_path = realpath(folder, nullptr);
	return append ? open_in_place(to, O_APPEND | O_NOFOLLOW | O_NONBLOCK) : open_entry(to);
}

static int open_destination(struct destination **destination, const char *path, bool append)
{
	auto_destination struct destination *to = must(calloc(1, sizeof(*to)));

	to->path = must(strdup(path));
	to->folder = to->stream = -1;

	int error = open_path(to, append);

	if (error)
		set_failure("cannot write '%s': %s", path, failure());
	else
		*destination = take(to);
	return error;
}

int destination_open(struct destination **destination, const char *path)
{
	return open_destination(destination, path, false);
}

int destination_open_append(struct destination **destination, const char *path)
{
	return open_destination(destination, path, true);
}

void destination_free(struct destination *destination)
{
	if (!destination)
		return;
	cleanup_fd(&destination->folder);
	cleanup_fd(&destination->stream);
	free(destination->folder_path);
	free(destination->path);
	free(destination);
}

bool destinations_collide(const struct destination *one, const struct destination *other)
{
	struct stat folders[2];

	/* A terminal or /dev/null takes any number of reports. */
	if (one->stream >= 0 || other->stream >= 0)
		return same_file(&one->was, &other->was) && !S_ISCHR(one->was.st_mode);
	return !strcmp(one->name, other->name) && !fstat(one->folder, &folders[0]) &&
	       !fstat(other->folder, &folders[1]) && same_file(&folders[0], &folders[1]);
}

bool destination_overwrites(const struct destination *destination, const char *path)
{
	struct stat file;

	return !stat(path, &file) && S_ISREG(file.st_mode) && same_file(&destination->was, &file);
}

size_t destination_size(const struct destination *destination)
{
	struct stat file;

	return fstat(destination->stream, &file) ? 0 : (size_t)file.st_size;
}

static int write_until_done(int fd, const char *bytes, size_t size)
{
	while (size) {
		ssize_t written = write(fd, bytes, size);

		if (written >= 0) {
			bytes += written;
			size -= written;
		} else if (errno == EAGAIN) {
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		} else if (errno != EINTR) {
			return negative_errno(errno);
		}
	}
	return 0;
}

/* A closed pipe or a limit on file size is an error here, never a signal. */
static int write_fully(int fd, const char *bytes, size_t size)
{
	sigset_t fatal, before;

	sigemptyset(&fatal);
	sigaddset(&fatal, SIGPIPE);
	sigaddset(&fatal, SIGXFSZ);
	pthread_sigmask(SIG_BLOCK, &fatal, &before);

	int error = write_until_done(fd, bytes, size);

	if (error)
		sigtimedwait(&fatal, nullptr, &(struct timespec){});
	pthread_sigmask(SIG_SETMASK, &before, nullptr);
	return error;
}

/* `git clean` removes the pinned folder, and `make clean all` also makes another of its name. */
static void find_folder_again(struct destination *to)
{
	struct stat old, new;

	if (!to->folder_path || fstat(to->folder, &old) ||
	    (old.st_nlink && !access(to->folder_path, F_OK)))
		return;

	auto_close int folder = folder_remake(to->folder_path, &old);

	if (folder < 0 || fstat(folder, &new) ||
	    (new.st_uid != old.st_uid && new.st_uid != invoker("SUDO_UID")))
		return;
	close(to->folder);
	to->folder = take_fd(&folder);
}

/* A view that is no longer than this goes out in one write, so others cannot print into it. */
#define BUFFER_SIZE ((size_t)1024 * 1024)

struct sink {
	int fd, error;
};

static ssize_t write_to_sink(void *cookie, const char *bytes, size_t size)
{
	struct sink *sink = cookie;

	sink->error = sink->error ?: write_fully(sink->fd, bytes, size);
	return (ssize_t)size;
}

static int write_view(int fd, view_fn *view, const json_t *report)
{
	struct sink sink = { .fd = fd };
	auto_free char *buffer = must(malloc(BUFFER_SIZE));
	FILE *out =
		must(fopencookie(&sink, "w", (cookie_io_functions_t){ .write = write_to_sink }));

	setvbuf(out, buffer, _IOFBF, BUFFER_SIZE);
	view(out, report);
	fclose(out);
	return sink.error;
}

static int fill(const struct destination *to, int fd, view_fn *view, const json_t *report)
{
	/* Both are refused without CAP_CHOWN or on FAT, where the report is still worth having. */
	if (to->was.st_mode)
		(void)!fchmod(fd, to->was.st_mode & 0666);
	(void)!fchown(fd, invoker("SUDO_UID"), invoker("SUDO_GID"));
	return write_view(fd, view, report);
}

static int publish(const struct destination *to, const char *draft, int error)
{
	if (!error && renameat(to->folder, draft, to->folder, to->name))
		error = negative_errno(errno);
	if (error)
		unlinkat(to->folder, draft, 0);
	return error;
}

/* The file gets a name only once it is whole, so neither KILL nor a full disk leaves a part. */
static int replace_unnamed(const struct destination *to, view_fn *view, const json_t *report)
{
	auto_close int fd = create_unnamed(to);
	int error = fd < 0 ? -EOPNOTSUPP : fill(to, fd, view, report);

	if (error)
		return error;

	/* AT_EMPTY_PATH would need CAP_DAC_READ_SEARCH. */
	auto_free char *self = format_string("/proc/self/fd/%d", fd);
	struct draft_name draft = draft_name();

	if (!linkat(AT_FDCWD, self, to->folder, to->name, AT_SYMLINK_FOLLOW))
		return 0;
	if (linkat(AT_FDCWD, self, to->folder, draft.text, AT_SYMLINK_FOLLOW))
		return -EOPNOTSUPP;
	return publish(to, draft.text, 0);
}

/* NFS, 9p and FAT have no O_TMPFILE, and the first tells of a full disk only on close. */
static int replace_named(const struct destination *to, view_fn *view, const json_t *report)
{
	struct draft_name draft = draft_name();
	int fd = create_named(to, draft.text);

	if (fd < 0)
		return negative_errno(errno);

	int error = fill(to, fd, view, report);

	if (close(fd) && !error)
		error = negative_errno(errno);
	return publish(to, draft.text, error);
}

static int deliver(struct destination *to, view_fn *view, const json_t *report)
{
	if (to->truncate && ftruncate(to->stream, 0))
		return negative_errno(errno);
	if (to->stream >= 0)
		return write_view(to->stream, view, report);
	find_folder_again(to);

	int error = replace_unnamed(to, view, report);

	return error == -EOPNOTSUPP ? replace_named(to, view, report) : error;
}

int destination_write_view(struct destination *destination, view_fn *view, const json_t *report)
{
	int error = deliver(destination, view, report);

	return error ? fail(-error, "cannot write '%s': %s", destination->path, strerror(-error))
		     : 0;
}

void write_to_stderr(view_fn *view, const json_t *report)
{
	write_view(STDERR_FILENO, view, report);
}

int save_json(const char *path, const json_t *document)
{
	auto_destination struct destination *to = nullptr;
	int error = destination_open(&to, path);

	return error ? error : destination_write_view(to, json_print, document);
}

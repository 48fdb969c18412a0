/*
 * fd_ways [WAY...]: takes each way into and out of an fd table, or those named. Each runs in a
 * child named WAY, which leaks from the function by_WAY and testifies to its table.
 */
#include <liburing.h>
#include <linux/nsfs.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "table.h"

/* Every child inherits this fd. */
#define INHERITED 3

/* Makes a call that changes the table. */
#define SEEN(call) seen(table, TRY(call))

static int seen(struct table *table, int result)
{
	observe(table);
	return result;
}

static int new_file(struct table *table)
{
	return SEEN(memfd_create("way", 0));
}

/* Like fork, with more flags. */
static pid_t clone_with(unsigned long flags, int *pidfd)
{
	return TRY(syscall(SYS_clone, flags | SIGCHLD, NULL, pidfd, NULL, 0));
}

static FRAME void by_open(struct table *table)
{
	SEEN(close(SEEN(open("/dev/zero", O_RDONLY))));
	SEEN(open("/dev/null", O_RDONLY));
	if (open("/nonexistent", O_RDONLY) >= 0)
		errx(WORKLOAD_BROKEN, "/nonexistent exists");
}

static FRAME void by_pipe(struct table *table)
{
	int ends[2];

	SEEN(pipe(ends));
	SEEN(close(ends[0]));
}

static FRAME void by_dup(struct table *table)
{
	SEEN(dup(INHERITED));
}

static FRAME void by_dup2(struct table *table)
{
	int fd = new_file(table);

	SEEN(dup2(fd, fd));
	SEEN(dup2(fd, INHERITED));
	SEEN(dup3(fd, 260, O_CLOEXEC));
	SEEN(close(fd));
}

static FRAME void by_fcntl(struct table *table)
{
	SEEN(fcntl(INHERITED, F_DUPFD, 70));
	SEEN(fcntl(INHERITED, F_DUPFD_CLOEXEC, 130));
}

static FRAME void by_reuse(struct table *table)
{
	SEEN(close(INHERITED));
	new_file(table);
}

static FRAME void by_double_close(struct table *table)
{
	int fd = new_file(table);

	SEEN(close(fd));
	if (!close(fd))
		errx(WORKLOAD_BROKEN, "closed twice");
}

static FRAME void by_accept(struct table *table)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, { 0 } };
	socklen_t size = sizeof(address);
	int listener = SEEN(socket(AF_INET, SOCK_STREAM, 0));
	int client = SEEN(socket(AF_INET, SOCK_STREAM, 0));

	TRY(bind(listener, (struct sockaddr *)&address, size));
	TRY(listen(listener, 1));
	TRY(getsockname(listener, (struct sockaddr *)&address, &size));
	TRY(connect(client, (struct sockaddr *)&address, size));
	SEEN(accept(listener, NULL, NULL));
	SEEN(close(listener));
	SEEN(close(client));
}

/* The sender leaks nothing; the receiver drops two of three. */
static FRAME void by_rights(struct table *table)
{
	int ends[2];

	SEEN(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
	if (!TRY(fork())) {
		for (int i = 0; i < 3; i++)
			send_fd(ends[0], INHERITED);
		_exit(0);
	}
	reap(-1);
	SEEN(receive_fd(ends[1]));
	SEEN(close(SEEN(receive_fd(ends[1]))));
	SEEN(receive_fd(ends[1]));
	SEEN(close(ends[0]));
	SEEN(close(ends[1]));
}

static FRAME void by_pidfd_getfd(struct table *table)
{
	int parent = SEEN(syscall(SYS_pidfd_open, getppid(), 0));

	SEEN(syscall(SYS_pidfd_getfd, parent, INHERITED, 0));
	SEEN(close(parent));
}

static FRAME void by_clone_pidfd(struct table *table)
{
	int pidfd;

	if (!clone_with(CLONE_PIDFD, &pidfd))
		_exit(0);
	observe(table);
	reap(-1);
}

static FRAME void by_ioctl(struct table *table)
{
	int namespace = SEEN(open("/proc/self/ns/uts", O_RDONLY));

	SEEN(ioctl(namespace, NS_GET_USERNS));
	SEEN(close(namespace));
}

/* Has one of the ring's worker threads carry out the request that was prepared last. */
static int complete(struct io_uring *ring, struct io_uring_sqe *request)
{
	struct io_uring_cqe *completion;
	int result;

	io_uring_sqe_set_flags(request, IOSQE_ASYNC);
	TRY(io_uring_submit(ring));
	TRY(io_uring_wait_cqe(ring, &completion));
	result = completion->res;
	io_uring_cqe_seen(ring, completion);
	return result;
}

static FRAME void by_io_uring(struct table *table)
{
	struct io_uring_sqe *request;
	struct io_uring ring;
	int fd = -1;

	SEEN(io_uring_queue_init(4, &ring, 0));
	for (int i = 0; i < 2; i++) {
		request = io_uring_get_sqe(&ring);
		io_uring_prep_openat(request, AT_FDCWD, "/dev/null", O_RDONLY, 0);
		fd = SEEN(complete(&ring, request));
	}
	request = io_uring_get_sqe(&ring);
	io_uring_prep_close(request, fd);
	SEEN(complete(&ring, request));
	io_uring_queue_exit(&ring);
}

static inline __attribute__((always_inline)) int syscall32(int call, int first, int second)
{
	__asm__ volatile("int $0x80"
			 : "+a"(call)
			 : "b"(first), "c"(second)
			 : "memory", "r8", "r9", "r10", "r11");
	return call;
}

static FRAME void by_int80(struct table *table)
{
	enum {
		CLOSE = 6,
		DUP = 41,
		DUP2 = 63,
	};
	int fd = new_file(table);

	SEEN(syscall32(DUP, fd, 0));
	SEEN(syscall32(DUP2, fd, INHERITED));
	SEEN(syscall32(CLOSE, fd, 0));
}

static FRAME void by_close_range(struct table *table)
{
	for (int i = 0; i < 80; i++)
		new_file(table);
	SEEN(close_range(6, ~0U, 0));
	SEEN(close_range(5, 5, CLOSE_RANGE_CLOEXEC));
}

static FRAME void by_exec(struct table *table)
{
	new_file(table);
	SEEN(memfd_create("way", MFD_CLOEXEC));
	testify_exec(table);
	TRY(execl("/proc/self/exe", "fd_ways", "--after-exec", NULL));
}

/* A child that shares the table opens a file and exits. The last to hold the table leaks it. */
static FRAME void by_clone_files(struct table *table)
{
	if (!clone_with(CLONE_FILES, NULL))
		_exit(memfd_create("way", 0) < 0);
	reap(-1);
	observe(table);
}

/* What such a child closes after unsharing stays open here, and what it opens is its own. */
static FRAME void by_unshare(struct table *table)
{
	int fd = new_file(table);

	if (!clone_with(CLONE_FILES, NULL)) {
		TRY(unshare(CLONE_FILES));
		begin(table);
		new_file(table);
		SEEN(close(fd));
		testify(table);
		_exit(0);
	}
	reap(-1);
}

static const struct way {
	const char *name;
	void (*run)(struct table *table);
} WAYS[] = {
	{ "open", by_open },
	{ "pipe", by_pipe },
	{ "dup", by_dup },
	{ "dup2", by_dup2 },
	{ "fcntl", by_fcntl },
	{ "reuse", by_reuse },
	{ "double_close", by_double_close },
	{ "accept", by_accept },
	{ "rights", by_rights },
	{ "pidfd_getfd", by_pidfd_getfd },
	{ "clone_pidfd", by_clone_pidfd },
	{ "ioctl", by_ioctl },
	{ "io_uring", by_io_uring },
	{ "int80", by_int80 },
	{ "close_range", by_close_range },
	{ "exec", by_exec },
	{ "clone_files", by_clone_files },
	{ "unshare", by_unshare },
};

static void take(const struct way *way, struct table *table)
{
	if (!TRY(fork())) {
		TRY(prctl(PR_SET_NAME, way->name));
		begin(table);
		way->run(table);
		testify(table);
		_exit(0);
	}
	reap(-1);
}

int main(int argc, char **argv)
{
	struct table *table = &(struct table){ 0 };

	begin(table);
	if (argc > 1 && !strcmp(argv[1], "--after-exec")) {
		TRY(prctl(PR_SET_NAME, "open"));
		by_open(table);
		testify(table);
		return 0;
	}
	SEEN(close_range(3, ~0U, 0));
	new_file(table);
	for (const struct way *way = WAYS; way < WAYS + COUNT(WAYS); way++) {
		bool wanted = argc == 1;

		for (int i = 1; i < argc; i++)
			wanted |= !strcmp(argv[i], way->name);
		if (wanted)
			take(way, table);
	}
	SEEN(close(INHERITED));
	testify(table);
	return 0;
}

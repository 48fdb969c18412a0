/* leaky spawn|kinds|threads|maps [stay]: an ordinary program with an ordinary mistake. */
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/un.h>

#include "workload.h"

static FRAME int start_helper(char *program)
{
	char *arguments[] = { program, NULL };
	int input[2], output[2], errors[2];

	TRY(pipe(input));
	TRY(pipe(output));
	TRY(pipe(errors));
	if (posix_spawn(NULL, program, NULL, NULL, arguments, environ))
		return -1; /* and the pipes stay open */
	errx(WORKLOAD_BROKEN, "%s exists", program);
}

static FRAME void leak_pipes(void)
{
	for (int attempt = 0; attempt < 10; attempt++)
		start_helper("/nonexistent/helper");
}

/* Prints how a report should describe the fd. A path of NULL is not checked. */
static void describe(int fd, const char *kind, const char *path)
{
	printf("{\"fd\": %ld, \"kind\": \"%s\"", TRY(fd), kind);
	if (path)
		printf(", \"path\": \"%s\"", path);
	puts("}");
}

static int local_port(int fd)
{
	struct sockaddr_in address = { 0 };
	socklen_t size = sizeof(address);

	TRY(getsockname(fd, (struct sockaddr *)&address, &size));
	return ntohs(address.sin_port);
}

static void leak_sockets(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, { 0 } };
	struct sockaddr_un local = { AF_UNIX, "a.sock" };
	int listener = TRY(socket(AF_INET, SOCK_STREAM, 0));
	int client = TRY(socket(AF_INET, SOCK_STREAM, 0));
	int bound = TRY(socket(AF_UNIX, SOCK_DGRAM, 0));
	char path[64];

	TRY(bind(listener, (struct sockaddr *)&address, sizeof(address)));
	TRY(listen(listener, 1));
	snprintf(path, sizeof(path), "tcp 127.0.0.1:%d (listening)", local_port(listener));
	describe(listener, "socket", path);

	address.sin_port = htons(local_port(listener));
	TRY(connect(client, (struct sockaddr *)&address, sizeof(address)));
	snprintf(path, sizeof(path), "tcp 127.0.0.1:%d -> 127.0.0.1:%d", local_port(client),
		 local_port(listener));
	describe(client, "socket", path);

	TRY(bind(bound, (struct sockaddr *)&local, sizeof(local)));
	describe(bound, "socket", "unix a.sock");
	describe(socket(AF_UNIX, SOCK_STREAM, 0), "socket", "unix");
}

static FRAME void leak_every_kind(void)
{
	char folder[512], file[600];
	sigset_t none;

	if (!getcwd(folder, sizeof(folder)))
		err(WORKLOAD_BROKEN, "getcwd");
	snprintf(file, sizeof(file), "%s/leaked file", folder);
	sigemptyset(&none);

	describe(open(file, O_WRONLY | O_CREAT, 0600), "file", file);
	describe(open(".", O_RDONLY), "directory", folder);
	describe(open("/dev/null", O_RDONLY), "device", "/dev/null");
	describe(open("/proc/version", O_RDONLY), "file", "/proc/version");
	describe(memfd_create("buffer", 0), "memfd", NULL);
	describe(syscall(SYS_pidfd_open, getpid(), 0), "pidfd", NULL);
	describe(eventfd(0, 0), "eventfd", "anon_inode:[eventfd]");
	describe(epoll_create1(0), "epoll", "anon_inode:[eventpoll]");
	describe(timerfd_create(CLOCK_MONOTONIC, 0), "timerfd", "anon_inode:[timerfd]");
	describe(signalfd(-1, &none, 0), "signalfd", "anon_inode:[signalfd]");
	describe(inotify_init(), "inotify", NULL);
	leak_sockets();
}

static void *serve_requests(void *for_ever)
{
	if (for_ever)
		sleep_ms(LIFETIME_MS);
	return NULL;
}

/* Of a pool's two threads, releasing it stops only one. */
static FRAME void cycle_pool(void)
{
	pthread_t worker = start_thread(serve_requests, NULL);

	start_thread(serve_requests, "for ever");
	pthread_join(worker, NULL);
}

static FRAME void leak_threads(void)
{
	for (int cycle = 0; cycle < 5; cycle++)
		cycle_pool();
}

static FRAME void *map_buffer(const char *name, size_t size, int sharing)
{
	int fd = TRY(memfd_create(name, 0));
	void *buffer;

	TRY(ftruncate(fd, size));
	buffer = mmap(NULL, size, PROT_READ | PROT_WRITE, sharing, fd, 0);
	if (buffer == MAP_FAILED)
		err(WORKLOAD_BROKEN, "mmap");
	close(fd);
	return buffer;
}

static FRAME void leak_mapping(void)
{
	TRY(munmap(map_buffer("returned", 1 << 20, MAP_SHARED), 1 << 20));
	map_buffer("private", 1 << 20, MAP_PRIVATE);
	map_buffer("forgotten", 2 << 20, MAP_SHARED);
	/* A child that merely inherits the mapping has not leaked it. */
	if (!TRY(fork()))
		_exit(0);
	reap(-1);
}

int main(int argc, char **argv)
{
	const char *mistake = argc >= 2 ? argv[1] : "";

	if (!strcmp(mistake, "spawn"))
		leak_pipes();
	else if (!strcmp(mistake, "kinds"))
		leak_every_kind();
	else if (!strcmp(mistake, "threads"))
		leak_threads();
	else if (!strcmp(mistake, "maps"))
		leak_mapping();
	else
		errx(WORKLOAD_BROKEN, "usage: leaky spawn|kinds|threads|maps [stay]");
	fflush(stdout);
	if (argc > 2)
		sleep_ms(LIFETIME_MS);
	return 0;
}

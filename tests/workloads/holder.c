/*
 * holder SCENE: a server between a baseline and a check. It sets the scene up and prints a line,
 * waits for SIGUSR1, makes the change, prints another line and stays.
 */
#include <fcntl.h>
#include <netinet/in.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include "workload.h"

#define PAGE 4096L

static sigset_t go_on;

static void say(long number)
{
	dprintf(STDOUT_FILENO, "%ld\n", number);
}

static void baseline_is_taken(void)
{
	say(0);
	sigwaitinfo(&go_on, NULL);
}

static void *stay(void *unused)
{
	sleep_ms(LIFETIME_MS);
	return unused;
}

static pid_t start_child(void)
{
	pid_t child = TRY(fork());

	if (!child)
		_exit(!!stay(NULL));
	return child;
}

static char *map_memfd(const char *name, size_t size)
{
	int fd = TRY(memfd_create(name, 0));

	TRY(ftruncate(fd, size));

	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		err(WORKLOAD_BROKEN, "mmap");
	close(fd);
	return memory;
}

static void replace(int old, long fresh)
{
	TRY(dup2(TRY(fresh), old));
	close(fresh);
}

/* Six numbers get a new file each, as like the old as can be. */
static void scene_swap(void)
{
	int file = TRY(open("old", O_RDWR | O_CREAT, 0600));
	int same_file = TRY(open("log", O_RDONLY | O_CREAT, 0600));
	int counter = TRY(eventfd(0, 0)), poller = TRY(epoll_create(1));
	int connection = TRY(socket(AF_INET, SOCK_STREAM, 0));
	int process = TRY(syscall(SYS_pidfd_open, getpid(), 0));

	baseline_is_taken();
	close(file);
	TRY(unlink("old"));
	sleep_ms(20); /* a file's times move once a tick */
	TRY(open("new", O_RDWR | O_CREAT, 0600));
	replace(same_file, open("log", O_WRONLY));
	replace(counter, eventfd(0, 0));
	replace(poller, timerfd_create(CLOCK_MONOTONIC, 0));
	replace(connection, socket(AF_INET, SOCK_STREAM, 0));
	replace(process, syscall(SYS_pidfd_open, getppid(), 0));
	TRY(fcntl(process, F_SETFD, FD_CLOEXEC));
	say(0);
}

/* All that it holds changes, and stays the same thing. */
static void scene_churn(void)
{
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, { 0 } };
	int file = TRY(open("old", O_RDWR | O_CREAT, 0600)), counter = TRY(eventfd(0, 0));
	int listener = TRY(socket(AF_INET, SOCK_STREAM, 0));
	char *memory = map_memfd("pool", 8 * PAGE);
	pid_t child = start_child();

	TRY(syscall(SYS_pidfd_open, child, 0));
	baseline_is_taken();
	TRY(write(file, "x", 1));
	TRY(rename("old", "new"));
	TRY(unlink("new"));
	TRY(eventfd_write(counter, 7));
	TRY(bind(listener, (struct sockaddr *)&address, sizeof(address)));
	TRY(listen(listener, 1));
	TRY(fcntl(listener, F_SETFL, O_NONBLOCK));
	TRY(munmap(memory, PAGE));
	TRY(mprotect(memory + 3 * PAGE, PAGE, PROT_READ));
	TRY(kill(child, SIGKILL));
	TRY(waitpid(child, NULL, 0));
	pthread_setname_np(pthread_self(), "a) Z (b");
	say(0);
}

static sem_t stop;

static void *serve(void *unused)
{
	sem_wait(&stop);
	return unused;
}

/* The count of threads stays as it was. */
static void scene_threads(void)
{
	pthread_t old[3];

	sem_init(&stop, 0, 0);
	for (size_t i = 0; i < COUNT(old); i++)
		old[i] = start_thread(serve, NULL);
	baseline_is_taken();
	for (size_t i = 0; i < COUNT(old); i++)
		sem_post(&stop);
	for (size_t i = 0; i < COUNT(old); i++) {
		pthread_join(old[i], NULL);
		pthread_setname_np(start_thread(stay, NULL), "pool");
	}
	say(0);
}

static void scene_kill_child(void)
{
	pid_t child = start_child();
	siginfo_t info;

	baseline_is_taken();
	TRY(kill(child, SIGKILL));
	TRY(waitid(P_PID, child, &info, WEXITED | WNOWAIT));
	say(child);
}

static void scene_sparse(void)
{
	char *memory = map_memfd("sparse", 1 << 30);

	memory[0] = memory[100 << 20] = memory[(1 << 30) - 1] = 1;
	baseline_is_taken();
	memory[200 << 20] = memory[300 << 20] = 1;
	say(0);
}

static void scene_unmap(void)
{
	char *memory = map_memfd("sparse", PAGE);

	baseline_is_taken();
	TRY(munmap(memory, PAGE));
	say(TRY(open("/dev/null", O_RDONLY)));
}

/* An old mapping is split and partly moved. Only then is there a new one, of the same name. */
static void scene_split(void)
{
	char *memory = map_memfd("pool", 8 * PAGE);
	char *elsewhere = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	baseline_is_taken();
	TRY(munmap(memory, PAGE));
	TRY(mprotect(memory + 3 * PAGE, PAGE, PROT_READ));
	TRY((long)mremap(memory + 7 * PAGE, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere));
	map_memfd("pool", 20 * PAGE);
	say(0);
}

static char *map_file(const char *path, size_t size)
{
	int fd = TRY(open(path, O_RDWR | O_CREAT, 0600));

	TRY(ftruncate(fd, size));

	char *memory = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

	TRY((long)memory);
	close(fd);
	return memory;
}

/* Without its first page the second mapping has no known origin, so only its file tells. */
static void scene_twins(void)
{
	map_file("one/file", PAGE);
	baseline_is_taken();
	TRY(munmap(map_file("other/file", 21 * PAGE), PAGE));
	say(0);
}

static void scene_everything(void)
{
	baseline_is_taken();
	TRY(mprotect(map_memfd("buffer", 4 * PAGE) + PAGE, PAGE, PROT_READ));
	TRY(open("\033[31m\xff\nname", O_WRONLY | O_CREAT, 0600));
	start_thread(stay, NULL);
	say(start_child());
}

static void *leak_one(void *first)
{
	pthread_join(*(pthread_t *)first, NULL);
	baseline_is_taken();
	say(TRY(open("/dev/null", O_RDONLY)));
	return stay(NULL);
}

static void scene_headless(void)
{
	static pthread_t first;

	first = pthread_self();
	start_thread(leak_one, &first);
	syscall(SYS_exit, 0); /* pthread_exit() would need libgcc_s */
}

static const struct {
	const char *name;
	void (*play)(void);
} SCENES[] = {
	{ "swap", scene_swap },
	{ "churn", scene_churn },
	{ "threads", scene_threads },
	{ "kill-child", scene_kill_child },
	{ "sparse", scene_sparse },
	{ "unmap", scene_unmap },
	{ "split", scene_split },
	{ "twins", scene_twins },
	{ "everything", scene_everything },
	{ "headless", scene_headless },
};

int main(int argc, char **argv)
{
	sigaddset(&go_on, SIGUSR1);
	sigprocmask(SIG_BLOCK, &go_on, NULL);
	alarm(LIFETIME_MS / 1000);
	for (size_t i = 0; i < COUNT(SCENES); i++)
		if (argc == 2 && !strcmp(argv[1], SCENES[i].name)) {
			SCENES[i].play();
			return !!stay(NULL);
		}
	errx(WORKLOAD_BROKEN, "no such scene");
}

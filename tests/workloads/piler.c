/*
 * Piles up what has no fd of its own. For each line on stdin it does one cycle and prints "ok".
 * A line names the cycle: inotify, epoll, mapping or thread, or one of those after "tidy-".
 */
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/mman.h>

#include "workload.h"

#define TOGETHER 12

static int watcher, poller, event, cycles;

static void watch_a_file(bool tidy)
{
	char name[32];

	snprintf(name, sizeof(name), "watched.%d", cycles);
	close(TRY(creat(name, 0644)));

	int watch = TRY(inotify_add_watch(watcher, name, IN_MODIFY));

	if (tidy)
		TRY(inotify_rm_watch(watcher, watch));
}

/* The registration outlives the fd, because `event` is the same open file. */
static void register_a_copy(bool tidy)
{
	int copy = TRY(fcntl(event, F_DUPFD, 100 + cycles));

	TRY(epoll_ctl(poller, EPOLL_CTL_ADD, copy, &(struct epoll_event){ .events = EPOLLIN }));
	if (tidy)
		TRY(epoll_ctl(poller, EPOLL_CTL_DEL, copy, nullptr));
	close(copy);
}

/* Neighbours differ in their protection, so that they are not merged. */
static void map_pages(bool tidy)
{
	long page = sysconf(_SC_PAGESIZE);
	char *pages = mmap(nullptr, 200 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (int i = 0; i < 200; i += 2)
		TRY(mprotect(pages + i * page, page, PROT_READ));
	if (tidy)
		TRY(munmap(pages, 200 * page));
}

static void *tell_tid(void *tid)
{
	__atomic_store_n((pid_t *)tid, gettid(), __ATOMIC_RELEASE);
	return nullptr;
}

/* Joining several at once fills glibc's cache of stacks. */
static void run_threads(bool tidy)
{
	pthread_t threads[TOGETHER];
	pid_t tids[TOGETHER] = {};
	int count = tidy ? TOGETHER : 1;

	for (int i = 0; i < count; i++)
		threads[i] = start_thread(tell_tid, &tids[i]);
	for (int i = 0; i < count; i++) {
		if (tidy)
			pthread_join(threads[i], nullptr);
		while (!__atomic_load_n(&tids[i], __ATOMIC_ACQUIRE) ||
		       !tgkill(getpid(), tids[i], 0))
			usleep(100);
	}
}

int main(void)
{
	char line[64];

	closefrom(3);
	watcher = TRY(inotify_init());
	poller = TRY(epoll_create1(0));
	event = TRY(eventfd(0, 0));
	for (; fgets(line, sizeof(line), stdin); cycles++) {
		bool tidy = strstr(line, "tidy-");

		if (strstr(line, "inotify"))
			watch_a_file(tidy);
		else if (strstr(line, "epoll"))
			register_a_copy(tidy);
		else if (strstr(line, "mapping"))
			map_pages(tidy);
		else if (strstr(line, "thread"))
			run_threads(tidy);
		else if (strstr(line, "register"))
			TRY(epoll_ctl(poller, EPOLL_CTL_ADD, event,
				      &(struct epoll_event){ .events = EPOLLIN }));
		dprintf(STDOUT_FILENO, "ok\n");
	}
	return 0;
}

#include "core/servers.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/process.h"
#include "base/procfs.h"
#include "core/awaited.h"
#include "core/peer.h"

#define SERVERS_MAX 64
#define THREADS_SAMPLED_MAX 256
#define WAIT_CARRIED_MAX SECOND
#define MISSES_MAX 4 /* a job that asks again and again is not always found waiting */

static bool pids_have(const struct pids *pids, pid_t pid)
{
	vec_foreach(at, &pids->list)
		if (*at == pid)
			return true;
	return false;
}

void pids_add(struct pids *pids, pid_t pid)
{
	if (!pids_have(pids, pid))
		*vec_push(&pids->list) = pid;
}

static void add_process(struct server_search *search, pid_t pid)
{
	if (search->found.list.count < SERVERS_MAX && !pids_have(&search->members, pid))
		pids_add(&search->found, pid);
}

/* What else runs below an ancestor of the job, such as init, is no work for it. */
static void add_server(struct server_search *search, pid_t pid)
{
	if (!pid || pid == getpid() || pids_have(&search->members, pid) ||
	    pids_have(&search->found, pid))
		return;

	auto_proc_list struct proc_list below = proc_descendants(pid, nullptr);

	add_process(search, pid);
	vec_foreach(task, &below.list)
		if (pids_have(&search->members, task->id))
			return;
	vec_foreach(task, &below.list)
		add_process(search, task->id);
}

static void follow_fd(struct server_search *search, pid_t member, int fd, uint64_t give_up)
{
	auto_free char *path = format_string("/proc/%d/fd/%d", member, fd);
	auto_free char *link = procfs_link(AT_FDCWD, path);
	struct stat status;

	if (link && !strncmp(link, "socket:", strlen("socket:"))) {
		struct held_socket socket = socket_of(member, fd);

		add_server(search, socket_peer(member, &socket.facts, give_up));
	} else if (link && !stat(path, &status) && S_ISFIFO(status.st_mode)) {
		vec_foreach(other, &search->members.list)
			if (holds_file(*other, link, HOLDS_WRITABLE))
				return;
		add_server(search, holder_of(link, HOLDS_WRITABLE, 0, give_up));
	}
}

static void follow_member(struct server_search *search, pid_t member, uint64_t give_up)
{
	auto_close int dir = procfs_open(member);
	auto_closedir DIR *threads = procfs_list(dir, "task");

	for (const char *tid;
	     threads && now_ns() < give_up && (tid = procfs_next_number(threads));) {
		auto_free char *name = format_string("%s/syscall", tid);
		auto_free char *line = procfs_read(dirfd(threads), name, nullptr);
		char *rest = line;
		int64_t syscall = line ? strtol(line, &rest, 10) : -1;
		uint64_t args[SYSCALL_ARGUMENTS];

		if (rest == line)
			continue;
		for (int i = 0; i < SYSCALL_ARGUMENTS; i++)
			args[i] = strtoull(rest, &rest, 16);

		struct awaited_fds awaited = awaited_fds(member, syscall, args);

		for (size_t i = 0; i < awaited.count && now_ns() < give_up; i++)
			follow_fd(search, member, awaited.items[i].fd, give_up);
	}
}

void server_search_run(struct server_search *search)
{
	uint64_t give_up = now_ns() + SEARCH_TIMEOUT, cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	if (!procfs_is_ours())
		return;
	vec_foreach(pid, &search->released.list)
		add_server(search, *pid);
	vec_foreach(pid, &search->members.list)
		follow_member(search, *pid, give_up);
	search->cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu;
}

void server_search_free(struct server_search *search)
{
	vec_free(&search->members.list);
	vec_free(&search->released.list);
	vec_free(&search->found.list);
}

/* The scheduler books a wait when it ends, so `runnable` tells of one that is under way. */
static bool read_times(pid_t pid, struct server_times *times, bool *runnable, unsigned *budget)
{
	auto_proc_list struct proc_list threads = proc_threads(pid);
	struct proc_stat process;
	struct timespec cpu;
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &cpu) ||
	    !proc_stat_of(pid, &process))
		return false;
	*times = (struct server_times){ .cpu_ns = cpu.tv_sec * SECOND + cpu.tv_nsec +
						  process.children_cpu_ns };
	vec_foreach(thread, &threads.list) {
		auto_free char *folder = format_string("/proc/%d/task/%d", pid, thread->id);

		times->wait_ns += proc_times_at(AT_FDCWD, folder).wait_ns;
		*runnable |= thread->state == 'R';
	}
	*budget -= MIN(*budget, threads.list.count);
	return true;
}

void servers_update(struct servers *servers, const struct pids *found, uint64_t unseen_ns)
{
	size_t kept = 0;

	vec_foreach(server, &servers->list) {
		server->misses = pids_have(found, server->pid) ? 0 : server->misses + 1;
		if (server->misses <= MISSES_MAX)
			servers->list.items[kept++] = *server;
	}
	servers->list.count = kept;
	vec_foreach(pid, &found->list) {
		struct local_server fresh = { .pid = *pid, .unseen_ns = unseen_ns };
		bool known = false, runnable = false;

		vec_foreach(server, &servers->list)
			known |= server->pid == *pid;
		if (!known &&
		    read_times(*pid, &fresh.seen, &runnable, &(unsigned){ THREADS_SAMPLED_MAX }))
			*vec_push(&servers->list) = fresh;
	}
}

struct server_times servers_sample(struct servers *servers, uint64_t passed_ns, uint64_t asleep_ns)
{
	unsigned budget = THREADS_SAMPLED_MAX;
	uint64_t cpu_ns = 0, longest_ns = 0;

	vec_foreach(server, &servers->list) {
		struct server_times now, seen = server->seen;
		bool runnable = false;

		if (!budget || !read_times(server->pid, &now, &runnable, &budget))
			continue;
		if (runnable && now.cpu_ns == seen.cpu_ns)
			now.wait_ns = MAX(now.wait_ns, seen.wait_ns + passed_ns);

		uint64_t waited = now.wait_ns - MIN(now.wait_ns, seen.wait_ns);

		/* One that is starved when it is first measured has been so before. */
		if (2 * waited >= passed_ns)
			waited += server->unseen_ns;
		server->unseen_ns = waited || !runnable ? 0 : server->unseen_ns;
		server->seen = now;
		cpu_ns += now.cpu_ns - MIN(now.cpu_ns, seen.cpu_ns);
		longest_ns = MAX(longest_ns, waited);
	}

	uint64_t wait_ns = servers->wait_ns + longest_ns, excused = MIN(wait_ns, asleep_ns);

	servers->wait_ns = MIN(wait_ns - excused, WAIT_CARRIED_MAX);
	return (struct server_times){ cpu_ns, excused };
}

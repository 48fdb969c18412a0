#include "core/servers.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/process.h"
#include "base/procfs.h"
#include "core/peer.h"
#include "core/syscall_waits.h"

#define SEARCH_TIMEOUT SECOND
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

	auto_proc_list struct proc_list below = proc_descendants(pid, NULL);

	add_process(search, pid);
	vec_foreach(task, &below.list)
		if (pids_have(&search->members, task->id))
			return;
	vec_foreach(task, &below.list)
		add_process(search, task->id);
}

static __u16 read_address(int (*get)(int, __SOCKADDR_ARG, socklen_t *), int fd, __u8 address[16])
{
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} name = { .v6 = { 0 } };

	get(fd, &name.any, &(socklen_t){ sizeof(name) });
	if (name.any.sa_family == AF_INET6)
		memcpy(address, &name.v6.sin6_addr, sizeof(name.v6.sin6_addr));
	else
		memcpy(address, &name.v4.sin_addr, sizeof(name.v4.sin_addr));
	return ntohs(name.v4.sin_port);
}

static int socket_option(int fd, int name)
{
	int value[3] = { 0 }; /* SO_PEERCRED begins with the PID */

	getsockopt(fd, SOL_SOCKET, name, value, &(socklen_t){ sizeof(value) });
	return value[0];
}

static pid_t peer_of(pid_t member, int fd, uint64_t give_up)
{
	auto_close int pidfd = pidfd_open(member, 0);
	auto_close int copy = pidfd_getfd(pidfd, fd, 0);
	struct socket_facts facts = { .family = socket_option(copy, SO_DOMAIN),
				      .type = socket_option(copy, SO_TYPE),
				      .peer_pid = socket_option(copy, SO_PEERCRED) };

	facts.local_port = read_address(getsockname, copy, facts.local);
	facts.remote_port = read_address(getpeername, copy, facts.remote);
	return socket_peer(member, &facts, give_up);
}

static void follow_fd(struct server_search *search, pid_t member, int fd, uint64_t give_up)
{
	auto_free char *path = format_string("/proc/%d/fd/%d", member, fd);
	auto_free char *link = procfs_link(AT_FDCWD, path);
	struct stat status;

	if (link && !strncmp(link, "socket:", strlen("socket:"))) {
		add_server(search, peer_of(member, fd, give_up));
	} else if (link && !stat(path, &status) && S_ISFIFO(status.st_mode)) {
		vec_foreach(other, &search->members.list)
			if (can_write_to(*other, link))
				return;
		add_server(search, writer_of(link, give_up));
	}
}

/* Which fds a thread polls is not known, so all may be; but not those of the job's own log. */
static void follow_member(struct server_search *search, pid_t member, uint64_t give_up)
{
	auto_close int dir = procfs_open(member);
	auto_closedir DIR *threads = procfs_list(dir, "task");
	bool polls = false;

	for (const char *tid;
	     threads && now_ns() < give_up && (tid = procfs_next_number(threads));) {
		auto_free char *name = format_string("%s/syscall", tid);
		auto_free char *line = procfs_read(dirfd(threads), name, NULL);
		char *rest = line;
		const struct syscall_wait *wait =
			line ? syscall_wait_of(strtol(line, &rest, 10)) : NULL;

		if (!wait || rest == line)
			continue;
		polls |= wait->awaited == AWAITS_MANY_FDS;
		if (wait->awaited == AWAITS_FIRST_ARGUMENT)
			follow_fd(search, member, (int)strtol(rest, NULL, 16), give_up);
	}

	auto_closedir DIR *fds = polls ? procfs_list(dir, "fd") : NULL;

	for (const char *fd; fds && now_ns() < give_up && (fd = procfs_next_number(fds));)
		if (strtol(fd, NULL, 10) > STDERR_FILENO)
			follow_fd(search, member, (int)strtol(fd, NULL, 10), give_up);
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

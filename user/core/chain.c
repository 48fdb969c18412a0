#include "core/chain.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/process.h"
#include "base/procfs.h"
#include "core/core.h"
#include "core/syscall_waits.h"
#include "leaks/wording.h"

#define LINKS_MAX 32
#define LINKS_OF_ONE_MAX 4

static const struct sleeper *member_of(const struct chain_search *search, pid_t pid)
{
	vec_foreach(thread, &search->threads)
		if (thread->seen.pid == (uint32_t)pid)
			return thread;
	return nullptr;
}

static size_t links_from(const struct chain_search *search, pid_t pid, pid_t holder)
{
	size_t count = 0;

	vec_foreach(link, &search->links)
		count += link->waiter.pid == (uint32_t)pid &&
			 (!holder || link->holder_pid == holder);
	return count;
}

static struct task_name name_of(const struct chain_search *search, pid_t pid)
{
	if (member_of(search, pid))
		return member_of(search, pid)->process;

	auto_close int dir = procfs_open(pid);
	struct stat status;

	if (fstat(dir, &status) || !may_see(search->outside_viewer, status.st_uid))
		return (struct task_name){};
	return proc_name(&(struct proc){ .pid = pid });
}

/* Takes over `what`. */
static void add_link(struct chain_search *search, pid_t pid, enum wait_kind kind, char *what,
		     pid_t holder)
{
	auto_free char *text = what;
	size_t own = links_from(search, pid, 0);

	if (search->links.count >= LINKS_MAX || own >= LINKS_OF_ONE_MAX ||
	    (holder && links_from(search, pid, holder)))
		return;
	*vec_push(&search->links) =
		(struct wait_link){ name_of(search, pid),
				    kind,
				    take(text),
				    holder,
				    holder ? name_of(search, holder) : (struct task_name){},
				    holder && !member_of(search, holder) };
}

static pid_t find_holder(const struct chain_search *search, pid_t waiter, const char *link,
			 enum hold by)
{
	pid_t tried = waiter;

	vec_foreach(thread, &search->threads) {
		pid_t pid = (pid_t)thread->seen.pid;

		if (pid != tried && pid != waiter && holds_file(tried = pid, link, by))
			return pid;
	}
	/* An event loop listens to itself. */
	return by != HOLDS_LOCKED && holds_file(waiter, link, by)
		       ? 0
		       : holder_of(link, by, waiter, search->give_up);
}

static void follow_socket(struct chain_search *search, struct sleeper *thread,
			  struct awaited_fd awaited)
{
	pid_t pid = (pid_t)thread->seen.pid;
	struct held_socket socket = socket_of(pid, awaited.fd);
	auto_free char *far_end =
		socket.facts.family == AF_UNIX ? unix_far_end(socket.inode) : nullptr;
	pid_t holder = socket.listens ? 0
		       : far_end      ? find_holder(search, pid, far_end, HOLDS_WRITABLE)
				      : socket_peer(pid, &socket.facts, search->give_up);
	bool is_pair = far_end && !socket.name_length;
	auto_free char *name =
		is_pair ? format_string("a socket pair")
			: socket_wording(&socket.facts, socket.name, socket.name_length);

	if (!holder || holder == pid || holder == getpid())
		return;
	add_link(search, pid, WAIT_SOCKET, format_string("%s (fd %d)", name, awaited.fd), holder);
	if (!member_of(search, holder)) {
		thread->has_peer = true;
		thread->peer = name_of(search, holder);
	}
}

static void follow_fd(struct chain_search *search, struct sleeper *thread,
		      struct awaited_fd awaited)
{
	pid_t pid = (pid_t)thread->seen.pid;
	auto_free char *path = format_string("/proc/%d/fd/%d", pid, awaited.fd);
	auto_free char *link = procfs_link(AT_FDCWD, path);
	struct stat status;

	if (!link || stat(path, &status) || now_ns() >= search->give_up ||
	    links_from(search, pid, 0) == LINKS_OF_ONE_MAX)
		return;
	if (S_ISSOCK(status.st_mode)) {
		follow_socket(search, thread, awaited);
		return;
	}

	bool locks = awaited.by == HOLDS_LOCKED;
	pid_t holder =
		locks || S_ISFIFO(status.st_mode) ? find_holder(search, pid, link, awaited.by) : 0;

	if (holder)
		add_link(search, pid,
			 locks				? WAIT_LOCK
			 : awaited.by == HOLDS_WRITABLE ? WAIT_PIPE_DATA
							: WAIT_PIPE_ROOM,
			 format_string("%s (fd %d)", link, awaited.fd), holder);
}

/* wait4() may name one child. It does so in its own PID namespace, where that may be no child. */
static void follow_children(struct chain_search *search, pid_t pid, pid_t named)
{
	const struct sleeper *one = member_of(search, named);

	vec_foreach(thread, &search->threads)
		if (thread->parent == pid &&
		    (!one || one->parent != pid || thread->seen.pid == one->seen.pid))
			add_link(search, pid, WAIT_CHILD, nullptr, (pid_t)thread->seen.pid);
}

static void follow_threads(struct chain_search *search, pid_t pid)
{
	bool may_await_child = false, stopped = false;

	vec_foreach(thread, &search->threads) {
		const struct evidence_event *seen = &thread->seen;
		const struct syscall_wait *wait = syscall_wait_of(seen->syscall);

		stopped |= seen->pid == (uint32_t)pid && seen->state == STATE_STOPPED;
		if (seen->pid != (uint32_t)pid || seen->state != STATE_ASLEEP || !wait)
			continue;

		struct awaited_fds fds =
			awaited_fds(pid, seen->syscall, (const uint64_t *)seen->args);

		for (size_t i = 0; i < fds.count && !thread->idle; i++)
			follow_fd(search, thread, fds.items[i]);
		if (wait->awaited == AWAITS_CHILD)
			follow_children(search, pid, (pid_t)seen->args[0]);
		/* An event loop hears of a child's end by a signal or a pidfd. */
		may_await_child |= wait->awaited >= AWAITS_POLL || wait->awaited == AWAITS_SIGNAL;
	}
	if (may_await_child && !links_from(search, pid, 0))
		follow_children(search, pid, 0);
	if (!links_from(search, pid, 0))
		add_link(search, pid, stopped ? WAIT_STOPPED : WAIT_NOBODY, nullptr, 0);
}

/* NOLINTNEXTLINE(misc-no-recursion): each call adds a link, and there are at most LINKS_MAX */
static void follow(struct chain_search *search, pid_t pid)
{
	size_t first = search->links.count;

	if (!member_of(search, pid) || links_from(search, pid, 0) || first == LINKS_MAX)
		return;
	follow_threads(search, pid);
	for (size_t i = first, end = search->links.count; i < end; i++)
		follow(search, search->links.items[i].holder_pid);
}

void chain_search_run(struct chain_search *search)
{
	if (!procfs_is_ours() || !search->threads.count)
		return;
	follow(search, search->root ?: (pid_t)search->threads.items->seen.pid);

	size_t told = search->links.count;

	/* Those that nobody waits for are followed only for their peers. */
	vec_foreach(thread, &search->threads)
		follow(search, (pid_t)thread->seen.pid);
	while (search->links.count > told)
		free(search->links.items[--search->links.count].what);
	/* A lone process that waits for nobody is no chain. */
	if (search->links.count == 1 && !search->links.items->holder_pid)
		vec_free(&search->links);
}

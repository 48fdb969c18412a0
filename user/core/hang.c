#include "core/hang.h"

#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/procfs.h"
#include "core/holdings.h"
#include "core/peer.h"

#define SOCKETS_TRIED 16
#define SEARCH_TIMEOUT (200 * MILLISECOND) /* the kill waits for it */

enum object {
	NO_FD,
	FIRST_ARGUMENT,
	MANY_FDS,
};

struct sleep {
	short syscall;
	enum object object;
	const char *words;
};

static const struct sleep sleeps[] = {
	{ SYS_read, FIRST_ARGUMENT, "reading" },
	{ SYS_readv, FIRST_ARGUMENT, "reading" },
	{ SYS_pread64, FIRST_ARGUMENT, "reading" },
	{ SYS_recvfrom, FIRST_ARGUMENT, "reading" },
	{ SYS_recvmsg, FIRST_ARGUMENT, "reading" },
	{ SYS_recvmmsg, FIRST_ARGUMENT, "reading" },
	{ SYS_splice, FIRST_ARGUMENT, "splicing from" },
	{ SYS_write, FIRST_ARGUMENT, "writing to" },
	{ SYS_writev, FIRST_ARGUMENT, "writing to" },
	{ SYS_pwrite64, FIRST_ARGUMENT, "writing to" },
	{ SYS_sendto, FIRST_ARGUMENT, "writing to" },
	{ SYS_sendmsg, FIRST_ARGUMENT, "writing to" },
	{ SYS_sendmmsg, FIRST_ARGUMENT, "writing to" },
	{ SYS_sendfile, FIRST_ARGUMENT, "writing to" },
	{ SYS_accept, FIRST_ARGUMENT, "a client of" },
	{ SYS_accept4, FIRST_ARGUMENT, "a client of" },
	{ SYS_connect, FIRST_ARGUMENT, "connecting" },
	{ SYS_flock, FIRST_ARGUMENT, "a lock on" },
	{ SYS_fcntl, FIRST_ARGUMENT, "a lock on" },
	{ SYS_fsync, FIRST_ARGUMENT, "syncing" },
	{ SYS_fdatasync, FIRST_ARGUMENT, "syncing" },
	{ SYS_ioctl, FIRST_ARGUMENT, "an ioctl on" },
	{ SYS_poll, MANY_FDS, "poll" },
	{ SYS_ppoll, MANY_FDS, "poll" },
	{ SYS_select, MANY_FDS, "select" },
	{ SYS_pselect6, MANY_FDS, "select" },
	{ SYS_epoll_wait, MANY_FDS, "epoll" },
	{ SYS_epoll_pwait, MANY_FDS, "epoll" },
	{ SYS_epoll_pwait2, MANY_FDS, "epoll" },
	{ SYS_io_uring_enter, MANY_FDS, "io_uring" },
	{ SYS_futex, NO_FD, "a futex (a lock, a condition or a join)" },
	{ SYS_futex_waitv, NO_FD, "a futex (a lock, a condition or a join)" },
	{ SYS_wait4, NO_FD, "a child" },
	{ SYS_waitid, NO_FD, "a child" },
	{ SYS_vfork, NO_FD, "a child's exec" },
	{ SYS_clone, NO_FD, "a child's exec" },
	{ SYS_clone3, NO_FD, "a child's exec" },
	{ SYS_nanosleep, NO_FD, "a timer" },
	{ SYS_clock_nanosleep, NO_FD, "a timer" },
	{ SYS_restart_syscall, NO_FD, "a timer or poll, resumed after a signal" },
	{ SYS_pause, NO_FD, "a signal" },
	{ SYS_rt_sigsuspend, NO_FD, "a signal" },
	{ SYS_rt_sigtimedwait, NO_FD, "a signal" },
	{ SYS_open, NO_FD, "opening a file, perhaps a FIFO" },
	{ SYS_openat, NO_FD, "opening a file, perhaps a FIFO" },
	{ SYS_semop, NO_FD, "a semaphore" },
	{ SYS_semtimedop, NO_FD, "a semaphore" },
	{ SYS_msgrcv, NO_FD, "a message queue" },
	{ SYS_mq_timedreceive, NO_FD, "a message queue" },
};

struct open_fd {
	uint32_t pid, number;
	struct socket_facts socket;
	char *path;
};

struct gathering {
	struct hang *hang;
	struct core *core;
	uint32_t account;
	uid_t viewer, peer_viewer;
	uint64_t give_up;

	/* Of one process at a time: its threads come one after another. */
	uint32_t pid;
	VEC(struct open_fd) fds;
};

static void add_thread(void *context, const struct event_head *event)
{
	const struct evidence_event *seen = (const void *)event;
	struct gathering *gathering = context;
	struct engine *engine = gathering->core->engine;

	if (event->type == EVENT_EVIDENCE &&
	    may_see(gathering->viewer, proc_of(engine, thread_at(engine, seen->thread))->uid))
		*vec_push(&gathering->hang->threads) =
			(struct hung_thread){ .seen = *seen,
					      .stack = core_stack(gathering->core,
								  gathering->viewer, seen->stack) };
}

static void add_fd(void *context, const struct event_head *head)
{
	const struct held_event *event = (const void *)head;
	struct gathering *gathering = context;

	if (head->type == EVENT_FD && !held_is_link_to_us(event))
		*vec_push(&gathering->fds) =
			(struct open_fd){ event->pid, event->number,
					  event->magic == SOCKFS_MAGIC ? event->socket
								       : (struct socket_facts){ 0 },
					  held_path(event) };
}

static void forget_fds(struct gathering *gathering)
{
	vec_foreach(fd, &gathering->fds)
		free(fd->path);
	vec_free(&gathering->fds);
}

static void list_fds(struct gathering *gathering, const struct evidence_event *seen)
{
	struct engine *engine = gathering->core->engine;

	if (gathering->pid == seen->pid)
		return;
	forget_fds(gathering);
	gathering->pid = seen->pid;
	ask_holdings(engine, thread_at(engine, seen->thread), 0, add_fd, gathering);
}

static bool find_peer(const struct gathering *gathering, const struct open_fd *held,
		      struct hung_thread *thread)
{
	struct engine *engine = gathering->core->engine;
	pid_t pid = socket_peer((pid_t)held->pid, &held->socket, gathering->give_up);
	const struct proc *known = proc_find(engine, pid);

	if (!pid || pid == getpid() || (known && proc_is_member(engine, known, gathering->account)))
		return false;

	auto_close int dir = procfs_open(pid);
	struct stat status;

	if (dir >= 0 && !fstat(dir, &status) && may_see(gathering->peer_viewer, status.st_uid))
		thread->peer = proc_name(&(struct proc){ .pid = pid });
	return thread->has_peer = true;
}

static void explain_one_fd(struct gathering *gathering, struct hung_thread *thread,
			   const char *words)
{
	uint32_t fd = thread->seen.args[0];

	vec_foreach(held, &gathering->fds) {
		if (held->number == fd) {
			thread->waits_on = format_string("%s %s (fd %u)", words, held->path, fd);
			find_peer(gathering, held, thread);
			return;
		}
	}
	thread->waits_on = format_string("%s fd %u", words, fd);
}

/* Which fds it polls is not known, so the words claim no more than that it has such a socket. */
static void explain_many_fds(struct gathering *gathering, struct hung_thread *thread,
			     const char *words)
{
	int tried = 0;

	vec_foreach(held, &gathering->fds) {
		if (held->number <= 2 || !held->socket.family || tried++ >= SOCKETS_TRIED)
			continue;
		if (find_peer(gathering, held, thread)) {
			thread->waits_on = format_string("%s, with %s open", words, held->path);
			return;
		}
	}
	thread->waits_on = must(strdup(words));
}

static void explain(struct gathering *gathering, struct hung_thread *thread)
{
	const struct evidence_event *seen = &thread->seen;
	const struct sleep *sleep = sleeps;

	if (seen->state != STATE_ASLEEP && seen->state != STATE_IO)
		return;
	while (sleep < sleeps + ARRAY_SIZE(sleeps) && sleep->syscall != seen->syscall)
		sleep++;
	if (sleep == sleeps + ARRAY_SIZE(sleeps)) {
		if (seen->syscall >= 0)
			thread->waits_on =
				format_string("system call %lld", (long long)seen->syscall);
	} else if (sleep->object == NO_FD) {
		thread->waits_on = must(strdup(sleep->words));
	} else {
		list_fds(gathering, seen);
		(sleep->object == MANY_FDS ? explain_many_fds : explain_one_fd)(gathering, thread,
										sleep->words);
	}
}

void hang_gather(struct hang *hang, struct core *core, uint32_t account, uid_t viewer,
		 uid_t peer_viewer)
{
	struct gathering gathering = { hang,   core,	    account,
				       viewer, peer_viewer, .give_up = now_ns() + SEARCH_TIMEOUT };
	int threads = ask_evidence(core->engine, account, add_thread, &gathering);

	if (threads > (int)hang->threads.count)
		hang->omitted = threads - hang->threads.count;
	vec_foreach(thread, &hang->threads)
		explain(&gathering, thread);
	forget_fds(&gathering);
}

#include "core/hang.h"

#include <linux/magic.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/procfs.h"
#include "core/holdings.h"
#include "core/syscall_waits.h"

#define POLL_WAKEUPS_MIN 3
#define LISTING_TIMEOUT (10 * MILLISECOND) /* the loop waits for it */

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

	if (event->type != EVENT_EVIDENCE)
		return;

	struct thread thread = thread_by_slot(engine, seen->thread);

	if (may_see(gathering->viewer, thread_proc(engine, &thread).uid))
		*vec_push(&gathering->hang->threads) =
			(struct hung_thread){ .seen = *seen,
					      .since = thread_by_slot(engine, seen->thread).since,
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
								       : (struct socket_facts){},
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
	struct thread thread = thread_by_slot(engine, seen->thread);
	struct resume at = {};

	if (gathering->pid == seen->pid)
		return;
	forget_fds(gathering);
	gathering->pid = seen->pid;
	do
		ask_holdings_part(engine, &thread, 0, &at, add_fd, gathering);
	while (has_more(&at) && now_ns() < gathering->give_up);
}

/* Other peers take a search, which chain.c makes off the loop. */
static void find_peer(const struct gathering *gathering, const struct open_fd *held,
		      struct hung_thread *thread)
{
	struct engine *engine = gathering->core->engine;
	pid_t pid = held->socket.family == AF_UNIX ? (pid_t)held->socket.peer_pid : 0;
	struct proc known = proc_by_pid(engine, pid);

	if (!pid || pid == getpid() || proc_is_member(engine, &known, gathering->account))
		return;

	auto_close int dir = procfs_open(pid);
	struct stat status;

	if (dir >= 0 && !fstat(dir, &status) && may_see(gathering->peer_viewer, status.st_uid))
		thread->peer = proc_name(&(struct proc){ .pid = pid });
	thread->has_peer = true;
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

static void explain(struct gathering *gathering, struct hung_thread *thread)
{
	const struct evidence_event *seen = &thread->seen;
	const struct syscall_wait *sleep = syscall_wait_of(seen->syscall);

	if (seen->state != STATE_ASLEEP && seen->state != STATE_IO)
		return;
	if (!sleep) {
		if (seen->syscall >= 0)
			thread->waits_on =
				format_string("system call %lld", (long long)seen->syscall);
	} else if (sleep->awaited < AWAITS_DATA || sleep->awaited >= AWAITS_POLL) {
		thread->waits_on = must(strdup(sleep->words));
	} else {
		list_fds(gathering, seen);
		explain_one_fd(gathering, thread, sleep->words);
	}
}

void hang_gather(struct hang *hang, struct core *core, uint32_t account, uid_t viewer,
		 uid_t peer_viewer)
{
	struct gathering gathering = { hang,   core,	    account,
				       viewer, peer_viewer, .give_up = now_ns() + LISTING_TIMEOUT };
	int threads = ask_evidence(core->engine, account, add_thread, &gathering);

	if (threads > (int)hang->threads.count)
		hang->omitted = threads - hang->threads.count;
	vec_foreach(thread, &hang->threads) {
		copy_script(thread->script, core->engine,
			    proc_by_pid(core->engine, (pid_t)thread->seen.pid).invocation);
		explain(&gathering, thread);
	}
	forget_fds(&gathering);
}

/* What woke only early in the stretch was on its way into the hang. */
void hang_note_polling(struct hang *hang, const struct polling *polling, uint64_t since)
{
	uint64_t halfway = since + (now_ns() - since) / 2;

	if (polling->wakeups < POLL_WAKEUPS_MIN || strcmp(hang->kind, "hang") != 0)
		return;
	vec_foreach(thread, &hang->threads) {
		thread->polls = thread->since > halfway;
		hang->polling.wakeups = thread->polls ? polling->wakeups : hang->polling.wakeups;
	}
	for (size_t i = 0; i < polling->count && hang->polling.wakeups; i++)
		if (polling->items[i].count > 1)
			hang->polling.items[hang->polling.count++] = polling->items[i];
}

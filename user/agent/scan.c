#include "agent/scan.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/pidfd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/procfs.h"
#include "spans/spans.h"

/* A process may exec or change its cgroup at any age, but the older it is the less likely. */
#define REST_MAX 32
/* After this much work the loop gets a turn. */
#define SLICE (20 * MILLISECOND)

struct seen_process {
	pid_t pid;
	ino_t inode;	 /* another one means another process */
	unsigned rounds; /* since it was first seen */
};

struct scan {
	struct core *core;
	scan_fn *found;
	void *context;
	DIR *proc;
	struct event *timer;
	VEC(struct seen_process) last, next; /* by PID, as /proc lists them */
	size_t compared;		     /* how many of `last` are behind us */
};

static bool is_due(struct scan *scan, pid_t pid, ino_t inode)
{
	struct seen_process now = { pid, inode, 0 };

	while (scan->compared < scan->last.count && scan->last.items[scan->compared].pid <= pid) {
		const struct seen_process *before = &scan->last.items[scan->compared++];

		if (before->pid == pid && before->inode == inode)
			now.rounds = before->rounds + 1;
	}
	*vec_push(&scan->next) = now;
	return now.rounds < REST_MAX ? !(now.rounds & (now.rounds - 1))
				     : !((now.rounds + pid) % REST_MAX);
}

struct job *watch_around(struct core *core, pid_t pid)
{
	struct job *job = job_of(core, proc_by_pid(core->engine, pid).account);

	while (job && !job_is_watch(job))
		job = job_setup_of(job)->parent;
	return job;
}

static void examine(struct scan *scan, pid_t pid, const char *name)
{
	if (pid == getpid() || watch_around(scan->core, pid))
		return;

	auto_close int pidfd = pidfd_open(pid, 0);
	auto_close int dir = openat(dirfd(scan->proc), name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	auto_facts struct facts facts = {};

	if (dir >= 0 && facts_read(&facts, dir) && *facts.program && facts.parent != getpid() &&
	    pidfd_is_alive(pidfd))
		scan->found(scan->context, &facts, pidfd);
}

static void begin_round(struct scan *scan)
{
	vec_free(&scan->last);
	memcpy(&scan->last, &scan->next, sizeof(scan->last));
	memset(&scan->next, 0, sizeof(scan->next));
	scan->compared = 0;
	rewinddir(scan->proc);
}

static void on_timer(evutil_socket_t fd, short what, void *argument)
{
	struct scan *scan = argument;
	uint64_t pause_at = now_ns() + SLICE;

	(void)fd, (void)what;
	for (const struct dirent *entry; (entry = readdir(scan->proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, nullptr, 10);

		if (pid <= 0 || !is_due(scan, pid, entry->d_ino))
			continue;
		examine(scan, pid, entry->d_name);
		if (now_ns() > pause_at) {
			timer_set_at(scan->timer, now_ns());
			return;
		}
	}
	begin_round(scan);
	timer_set_at(scan->timer, now_ns() + SCAN_PERIOD);
}

struct scan *scan_new(struct core *core, scan_fn *found, void *context)
{
	DIR *proc = procfs_is_ours() ? opendir("/proc") : nullptr;

	if (!proc) {
		set_failure("a watch needs /proc, mounted for this PID namespace");
		return nullptr;
	}

	struct scan *scan = must(malloc(sizeof(*scan)));

	*scan = (struct scan){ .core = core, .found = found, .context = context, .proc = proc };
	scan->timer = must(evtimer_new(core->base, on_timer, scan));
	timer_set_at(scan->timer, now_ns());
	return scan;
}

void scan_forget(struct scan *scan)
{
	vec_free(&scan->next);
	begin_round(scan);
	timer_set_at(scan->timer, now_ns());
}

void scan_free(struct scan *scan)
{
	if (!scan)
		return;
	event_free(scan->timer);
	closedir(scan->proc);
	vec_free(&scan->last);
	vec_free(&scan->next);
	free(scan);
}

#include "leaks/snapshot.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "base/error.h"
#include "base/procfs.h"
#include "base/text.h"
#include "leaks/descriptors.h"
#include "leaks/mappings.h"

#define ATTEMPTS 100
/* Go catches every real-time signal, SIGURG and SIGPROF, which shows without reading its file. */
#define GO_SIGNALS (~0ULL << 34 | 1ULL << (SIGURG - 1) | 1ULL << (SIGPROF - 1))

static int ended(pid_t pid)
{
	return fail(ESRCH, "process %d has ended", pid);
}

int process_open(struct process *process, pid_t pid)
{
	*process = (struct process){ .pid = pid, .dir = procfs_open(pid) };
	if (process->dir == -ESRCH)
		return fail(ESRCH, "there is no process %d", pid);
	if (process->dir == -EINVAL || process->dir == -ENOENT)
		return fail(ESRCH, "%d is a thread, not a process", pid);
	if (process->dir < 0)
		return fail(-process->dir, "cannot open process %d: %s", pid,
			    strerror(-process->dir));
	if (!task_read(process->dir, ".", &process->task) || task_is_zombie(&process->task))
		return ended(pid);
	return 0;
}

static json_t *executable(pid_t id)
{
	auto_free char *name = format_string("/proc/%d/exe", id);
	auto_free char *path = procfs_link(AT_FDCWD, name);

	return json_text(path);
}

static json_t *task_entry(const struct task *task, const char *key, const char *state)
{
	pid_t id = task_own_id(task->id);

	return json_pack("{si so ss* sI so}", key, id, "comm", json_text(task->comm), "state",
			 state, "age_ns", (json_int_t)task_age_ns(task), "id",
			 json_sprintf("%d started:%" PRIu64 "%s%s", id, task->start_ticks,
				      state ? " " : "", state ?: ""));
}

static json_t *thread_entries(const struct tasks *threads)
{
	json_t *list = json_array();

	vec_foreach(thread, &threads->list)
		json_array_append_new(list, task_entry(thread, "tid", NULL));
	return list;
}

/* The state is part of the id: a child that has died and is not waited for is a new zombie. */
static json_t *process_entry(const struct task *task)
{
	json_t *entry = task_entry(task, "pid", task_is_zombie(task) ? "zombie" : "alive");

	json_object_set_new(entry, "exe", executable(task->id));
	json_object_set_new(entry, "parent_exe", executable(task->parent));
	return entry;
}

/* A script that checks itself has bursar among its descendants, perhaps below sudo. */
static json_t *read_descendants(struct snapshot *snapshot, pid_t id)
{
	auto_tasks struct tasks descendants = tasks_descendants(id), own = tasks_down_to_self(id);
	json_t *list = json_array();

	vec_foreach(descendant, &descendants.list) {
		if (tasks_have(&own, descendant->id))
			continue;

		auto_tasks struct tasks threads = tasks_threads(descendant->id);

		json_array_append_new(list, process_entry(descendant));
		vec_foreach(thread, &threads.list)
			*vec_push(&snapshot->threads.list) = *thread;
	}
	return list;
}

/* mprotect() and munmap() cut a mapping up, but every piece still puts offset 0 at one address. */
static void add_mapping(json_t *list, json_t *by_id, const struct mapping *mapping)
{
	auto_free char *id =
		format_string("%#" PRIx64 " device:%" PRIu64 " inode:%" PRIu64,
			      mapping->start - mapping->offset, mapping->device, mapping->inode);
	json_t *bytes = json_object_get(by_id, id);

	if (!bytes) {
		bytes = json_integer(0);
		json_object_set(by_id, id, bytes);
		json_array_append_new(list,
				      json_pack("{so so ss}", "path", json_text(mapping->path),
						"bytes", bytes, "id", id));
	}
	json_integer_set(bytes,
			 json_integer_value(bytes) + (json_int_t)(mapping->end - mapping->start));
}

static int read_mappings(struct snapshot *snapshot, json_t *list)
{
	auto_mappings struct mappings mappings = { 0 };
	json_auto_t *by_id = json_object();
	int error = mappings_read(&mappings, snapshot->dir, false);

	vec_foreach(mapping, &mappings.list)
		if (mapping->shared)
			add_mapping(list, by_id, mapping);
	return error;
}

static bool runs_go(int dir)
{
	auto_free char *status = procfs_read(dir, "status", NULL);
	const char *caught = status ? strstr(status, "\nSigCgt:") : NULL;

	return caught && !(~strtoull(caught + strlen("\nSigCgt:"), NULL, 16) & GO_SIGNALS);
}

static int read_through(struct snapshot *snapshot, const struct process *process, pid_t thread)
{
	auto_free char *folder = format_string("task/%d", thread);

	snapshot->dir = openat(process->dir, folder, O_PATH | O_CLOEXEC);
	snapshot->is_go = runs_go(snapshot->dir);
	snapshot->held = json_pack("{so so s[] so s[] s[]}", "comm", json_text(process->task.comm),
				   "exe", executable(thread), "fds", "threads",
				   thread_entries(&snapshot->threads), "procs", "maps");
	json_object_set_new(snapshot->held, "procs", read_descendants(snapshot, process->task.id));

	int error = read_mappings(snapshot, json_object_get(snapshot->held, "maps"));

	if (!error)
		error = descriptors_read(snapshot->dir, json_object_get(snapshot->held, "fds"));
	if (error == -EACCES || error == -EPERM)
		return fail(EACCES,
			    "may not look into process %d: it is another user's or has privileges; "
			    "use sudo",
			    process->pid);
	return error ? fail(-error, "process %d: %s", process->pid, failure()) : 0;
}

int snapshot_take(struct snapshot *snapshot, const struct process *process)
{
	struct task after;

	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		snapshot_free(snapshot);
		snapshot->threads = tasks_threads(process->task.id);
		if (!snapshot->threads.list.count || !task_read(process->dir, ".", &after))
			return ended(process->pid);

		int error = read_through(snapshot, process, snapshot->threads.list.items->id);

		/* A thread lets go of its fds and mappings as it exits, and then looks clean. */
		if (task_read(snapshot->dir, ".", &after) && !after.exiting)
			return error;
	}
	return fail(EAGAIN, "no thread of process %d lives long enough to be read", process->pid);
}

void snapshot_free(struct snapshot *snapshot)
{
	if (snapshot->held)
		cleanup_fd(&snapshot->dir);
	json_decref(snapshot->held);
	tasks_free(&snapshot->threads);
	*snapshot = (struct snapshot){ 0 };
}

#include "leaks/snapshot.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "base/error.h"
#include "base/procfs.h"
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
	if (!proc_stat_at(process->dir, ".", &process->task) || proc_stat_is_zombie(&process->task))
		return ended(pid);
	process->own = proc_lineage();

	const struct proc_stat *above = proc_list_find(&process->own, process->task.id);

	process->own.list.count = above ? above - process->own.list.items : 0;
	return 0;
}

static char *executable(pid_t id)
{
	auto_free char *name = format_string("/proc/%d/exe", id);

	return procfs_link(AT_FDCWD, name);
}

/* The state is part of the id: a child that has died and is not waited for is a new zombie. */
static void add_task(struct snapshot *snapshot, const struct proc_stat *task,
		     enum resource_kind kind)
{
	pid_t id = proc_own_id(task->id);
	bool is_proc = kind == RESOURCE_PROC;
	const char *state = !is_proc ? nullptr : proc_stat_is_zombie(task) ? "zombie" : "alive";
	auto_free char *exe = is_proc ? executable(task->id) : nullptr;
	auto_free char *parent_exe = is_proc ? executable(task->parent) : nullptr;
	struct proc_entry entry = {
		.resource = { kind, .pid = is_proc ? id : 0, .number = is_proc ? 0 : id,
			      .age_ns = proc_stat_age_ns(task), .type = state, .comm = task->comm,
			      .exe = exe, .parent_exe = parent_exe },
		.id.text = format_string("%d started:%" PRIu64 "%s%s", id, task->start_ticks,
					 state ? " " : "", state ?: ""),
	};

	entries_add(&snapshot->entries, entry);
}

/* A script that checks itself has bursar among its descendants, perhaps below sudo. */
static void read_descendants(struct snapshot *snapshot, const struct process *process)
{
	auto_proc_list struct proc_list descendants = proc_descendants(process->task.id, nullptr);

	vec_foreach(descendant, &descendants.list) {
		if (proc_list_find(&process->own, descendant->id))
			continue;

		auto_proc_list struct proc_list threads = proc_threads(descendant->id);

		add_task(snapshot, descendant, RESOURCE_PROC);
		vec_foreach(thread, &threads.list)
			*vec_push(&snapshot->threads.list) = *thread;
	}
}

/* The pieces of a mapping that was split make one entry. */
static int read_mappings(struct snapshot *snapshot)
{
	auto_mappings struct mappings mappings = {};
	int error = mappings_read(&mappings, snapshot->dir, false);
	const struct mapping_id *last = nullptr;

	tallies_add_mappings(&snapshot->tallies, snapshot->dir, &mappings);
	vec_sort(&mappings.list, mapping_id_order);
	vec_foreach(mapping, &mappings.list) {
		const struct mapping_id *id = &mapping->id;

		if (!mapping->shared)
			continue;
		if (!last || mapping_id_order(last, id))
			entries_add(
				&snapshot->entries,
				(struct proc_entry){
					{ RESOURCE_MAP, .path = mapping->path },
					{ .text = format_string("%#" PRIx64 MAPPING_ID_FILE,
								id->base, id->device, id->inode) },
					*id });
		snapshot->entries.list.items[snapshot->entries.list.count - 1].resource.number +=
			mapping->bytes;
		last = id;
	}
	return error;
}

static bool runs_go(int dir)
{
	auto_free char *status = procfs_read(dir, "status", nullptr);
	const char *caught = procfs_value(status, "SigCgt:");

	return caught && !(~strtoull(caught, nullptr, 16) & GO_SIGNALS);
}

static int read_through(struct snapshot *snapshot, const struct process *process, pid_t thread)
{
	auto_free char *folder = format_string("task/%d", thread);

	snapshot->dir = openat(process->dir, folder, O_PATH | O_CLOEXEC);
	snapshot->is_go = runs_go(snapshot->dir);
	snapshot->exe = executable(thread);
	vec_foreach(task, &snapshot->threads.list)
		add_task(snapshot, task, RESOURCE_THREAD);
	read_descendants(snapshot, process);

	int error =
		read_mappings(snapshot)
			?: descriptors_read(snapshot->dir, &snapshot->entries, &snapshot->tallies);

	if (error == -EACCES || error == -EPERM)
		return fail(EACCES,
			    "may not look into process %d: it is another user's or has privileges; "
			    "use sudo",
			    process->pid);
	return error ? fail(-error, "process %d: %s", process->pid, failure()) : 0;
}

int snapshot_take(struct snapshot *snapshot, const struct process *process)
{
	struct proc_stat after;

	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		snapshot_free(snapshot);
		snapshot->threads = proc_threads(process->task.id);
		if (!snapshot->threads.list.count || !proc_stat_at(process->dir, ".", &after))
			return ended(process->pid);

		int error = read_through(snapshot, process, snapshot->threads.list.items->id);

		/* A thread lets go of its fds and mappings as it exits, and then looks clean. */
		if (proc_stat_at(snapshot->dir, ".", &after) && !after.exiting)
			return error;
	}
	return fail(EAGAIN, "no thread of process %d lives long enough to be read", process->pid);
}

void snapshot_free(struct snapshot *snapshot)
{
	if (snapshot->entries.list.count)
		cleanup_fd(&snapshot->dir);
	vec_foreach(entry, &snapshot->entries.list)
		free(entry->id.text);
	string_pool_free(&snapshot->entries.strings);
	vec_free(&snapshot->entries.list);
	free(snapshot->exe);
	proc_list_free(&snapshot->threads);
	*snapshot = (struct snapshot){};
}

#include "leaks/tasks.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/procfs.h"

#define PF_EXITING 0x4

/* Positions in /proc/PID/stat, as proc(5) counts them. */
enum {
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_THREADS = 20,
	STAT_START = 22
};

bool task_read(int dir, const char *folder, struct task *task)
{
	auto_free char *name = format_string("%s/stat", folder);
	auto_free char *text = procfs_read(dir, name, NULL);
	char *comm = text ? strchr(text, '(') : NULL, *at = comm ? strrchr(comm, ')') : NULL;
	uint64_t fields[STAT_START + 1];

	if (!at)
		return false;
	*task = (struct task){ .id = (pid_t)strtol(text, NULL, 10), .state = at[2] };
	snprintf(task->comm, sizeof(task->comm), "%.*s", (int)(at - comm - 1), comm + 1);
	at += strlen(") S");
	for (int field = STAT_PARENT; field <= STAT_START; field++)
		fields[field] = strtoull(at, &at, 10);
	task->parent = (pid_t)fields[STAT_PARENT];
	task->exiting = fields[STAT_FLAGS] & PF_EXITING;
	task->threads = (long)fields[STAT_THREADS];
	task->start_ticks = fields[STAT_START];
	return task->state != 'X';
}

bool task_is_zombie(const struct task *process)
{
	return process->state == 'Z' && process->threads <= 1;
}

uint64_t task_age_ns(const struct task *task)
{
	uint64_t started = task->start_ticks * (SECOND / sysconf(_SC_CLK_TCK));
	uint64_t now = clock_ns(CLOCK_BOOTTIME);

	return now > started ? now - started : 0;
}

/* A task's ids from the namespace of /proc inwards. Returns how many there are, at most `most`. */
static int read_ids(const char *status_path, int most, pid_t *last)
{
	auto_free char *status = procfs_read(AT_FDCWD, status_path, NULL);
	char *at = status ? strstr(status, "\nNSpid:") : NULL;
	int count = 0;

	if (!at)
		return 0;
	for (at += strlen("\nNSpid:"); count < most && *at == '\t'; count++)
		*last = (pid_t)strtol(at, &at, 10);
	return count;
}

pid_t task_own_id(pid_t id)
{
	static int depth;
	pid_t own = 0;

	if (!depth)
		depth = read_ids("/proc/self/status", INT32_MAX, &own);
	if (depth <= 1)
		return id;

	auto_free char *path = format_string("/proc/%d/status", id);

	return read_ids(path, depth, &own) == depth ? own : 0;
}

static struct tasks read_all(const char *path, bool with_exiting)
{
	auto_closedir DIR *folder = opendir(path);
	struct tasks tasks = { 0 };
	struct task task;

	for (const char *name; folder && (name = procfs_next_number(folder));)
		if (task_read(dirfd(folder), name, &task) && (with_exiting || !task.exiting))
			*vec_push(&tasks.list) = task;
	return tasks;
}

struct tasks tasks_threads(pid_t process)
{
	auto_free char *path = format_string("/proc/%d/task", process);

	return read_all(path, false);
}

static int by_parent(const void *one, const void *other)
{
	const struct task *a = one, *b = other;

	return a->parent != b->parent ? a->parent - b->parent : a->id - b->id;
}

static void add_children(struct tasks *found, const struct tasks *sorted, pid_t parent)
{
	size_t low = 0, high = sorted->list.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (sorted->list.items[middle].parent < parent)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < sorted->list.count && sorted->list.items[low].parent == parent; low++)
		*vec_push(&found->list) = sorted->list.items[low];
}

/* From every process's parent: many kernels lack the `children` file. */
struct tasks tasks_descendants(pid_t process)
{
	auto_tasks struct tasks all = read_all("/proc", true);
	struct tasks found = { 0 };

	if (!all.list.count)
		return found;
	qsort(all.list.items, all.list.count, sizeof(struct task), by_parent);
	add_children(&found, &all, process);
	/* The list is no snapshot, so a reused PID could close a circle. */
	for (size_t i = 0; i < found.list.count; i++)
		if (found.list.items[i].id != process)
			add_children(&found, &all, found.list.items[i].id);
	return found;
}

struct tasks tasks_down_to_self(pid_t process)
{
	char folder[32] = "/proc/self";
	struct tasks line = { 0 };
	struct task task;

	while (task_read(AT_FDCWD, folder, &task) && !tasks_have(&line, task.id)) {
		*vec_push(&line.list) = task;
		if (task.parent == process)
			return line;
		snprintf(folder, sizeof(folder), "/proc/%d", task.parent);
	}
	tasks_free(&line);
	return line;
}

bool tasks_have(const struct tasks *tasks, pid_t id)
{
	vec_foreach(task, &tasks->list)
		if (task->id == id)
			return true;
	return false;
}

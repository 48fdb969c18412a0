#include "base/process.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/procfs.h"

#define PF_EXITING 0x4
#define REREADS_MAX 3

/* Positions in /proc/PID/stat, as proc(5) counts them. */
enum {
	STAT_PARENT = 4,
	STAT_GROUP,
	STAT_SESSION,
	STAT_FLAGS = 9,
	STAT_CHILDREN_USER = 16,
	STAT_CHILDREN_SYSTEM,
	STAT_THREADS = 20,
	STAT_START = 22,
	STAT_EXIT_CODE = 52
};

bool proc_stat_at(int dir, const char *folder, struct proc_stat *stat)
{
	auto_free char *name = format_string("%s/stat", folder);
	auto_free char *text = procfs_read(dir, name, nullptr);
	char *comm = text ? strchr(text, '(') : nullptr, *at = comm ? strrchr(comm, ')') : nullptr;
	int64_t fields[STAT_EXIT_CODE + 1];

	if (!at)
		return false;
	*stat = (struct proc_stat){ .id = (pid_t)strtol(text, nullptr, 10), .state = at[2] };
	snprintf(stat->comm, sizeof(stat->comm), "%.*s", (int)(at - comm - 1), comm + 1);
	at += strlen(") S");
	for (int field = STAT_PARENT; field <= STAT_EXIT_CODE; field++)
		fields[field] = strtoll(at, &at, 10);
	stat->parent = (pid_t)fields[STAT_PARENT];
	stat->group = (pid_t)fields[STAT_GROUP];
	stat->session = (pid_t)fields[STAT_SESSION];
	stat->stop_signal = stat->state == 'T' ? (int)fields[STAT_EXIT_CODE] : 0;
	stat->exiting = fields[STAT_FLAGS] & PF_EXITING;
	stat->threads = fields[STAT_THREADS];
	stat->children_cpu_ns = (fields[STAT_CHILDREN_USER] + fields[STAT_CHILDREN_SYSTEM]) *
				(SECOND / sysconf(_SC_CLK_TCK));
	stat->start_ticks = fields[STAT_START];
	return stat->state != 'X';
}

bool proc_stat_of(pid_t id, struct proc_stat *stat)
{
	auto_free char *folder = format_string("/proc/%d", id);

	return proc_stat_at(AT_FDCWD, folder, stat);
}

bool proc_stat_of_pid(pid_t pid, struct proc_stat *stat)
{
	auto_close int dir = procfs_open(pid);

	return dir >= 0 && proc_stat_at(dir, ".", stat);
}

struct proc_times proc_times_at(int dir, const char *folder)
{
	auto_free char *name = format_string("%s/schedstat", folder);
	auto_free char *times = procfs_read(dir, name, nullptr);
	char *at = times ?: "";
	uint64_t cpu_ns = strtoull(at, &at, 10);

	return (struct proc_times){ cpu_ns, strtoull(at, nullptr, 10) };
}

int proc_stat_open(const struct proc_stat *stat)
{
	auto_free char *path = format_string("/proc/%d", stat->id);
	auto_close int dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct proc_stat now;

	return proc_stat_at(dir, ".", &now) && now.start_ticks == stat->start_ticks ? take_fd(&dir)
										    : -1;
}

bool proc_stat_is_zombie(const struct proc_stat *process)
{
	return process->state == 'Z' && process->threads <= 1;
}

uint64_t proc_stat_age_ns(const struct proc_stat *stat)
{
	uint64_t started = stat->start_ticks * (SECOND / sysconf(_SC_CLK_TCK));
	uint64_t now = clock_ns(CLOCK_BOOTTIME);

	return now > started ? now - started : 0;
}

static struct procfs_numbers namespace_ids(const char *status_path)
{
	auto_free char *status = procfs_read(AT_FDCWD, status_path, nullptr);

	return procfs_numbers(status, "NSpid:");
}

pid_t proc_own_id(pid_t id)
{
	static size_t depth;

	depth = depth ?: namespace_ids("/proc/self/status").count;
	if (depth <= 1)
		return id;

	auto_free char *path = format_string("/proc/%d/status", id);

	return (pid_t)namespace_ids(path).at[depth - 1];
}

static struct proc_list read_all(const char *path, bool with_exiting)
{
	auto_closedir DIR *folder = opendir(path);
	struct proc_list all = {};
	struct proc_stat stat;

	for (const char *name; folder && (name = procfs_next_number(folder));)
		if (proc_stat_at(dirfd(folder), name, &stat) && (with_exiting || !stat.exiting))
			*vec_push(&all.list) = stat;
	return all;
}

struct proc_list proc_threads(pid_t process)
{
	auto_free char *path = format_string("/proc/%d/task", process);

	return read_all(path, false);
}

const struct proc_stat *proc_list_find(const struct proc_list *list, pid_t id)
{
	vec_foreach(stat, &list->list)
		if (stat->id == id)
			return stat;
	return nullptr;
}

/* The kernel can skip a child when a sibling exits during the read, so two reads must agree. */
static char *read_children(DIR *threads, const char *thread)
{
	auto_free char *name = format_string("%s/children", thread);
	char *children = procfs_read(dirfd(threads), name, nullptr);

	for (int i = 0; i < REREADS_MAX && children && *children; i++) {
		auto_free char *before = children;

		children = procfs_read(dirfd(threads), name, nullptr);
		if (children && !strcmp(children, before))
			break;
	}
	return children;
}

static void add_listed_children(struct proc_list *found, int dir, pid_t parent)
{
	auto_closedir DIR *threads = procfs_list(dir, "task");
	struct proc_stat child;

	for (const char *thread; threads && (thread = procfs_next_number(threads));) {
		auto_free char *children = read_children(threads, thread);

		for (char *rest = children, *id; (id = strsep(&rest, " ")) && *id;)
			if (proc_stat_of((pid_t)strtol(id, nullptr, 10), &child) &&
			    child.parent == parent)
				*vec_push(&found->list) = child;
	}
}

static void add_scanned_children(struct proc_list *found, const struct proc_list *all, pid_t parent)
{
	vec_foreach(process, &all->list)
		if (process->parent == parent)
			*vec_push(&found->list) = *process;
}

static bool is_listed(const struct proc_list *list, const struct proc_stat *process)
{
	vec_foreach(other, &list->list)
		if (other->id == process->id && other->start_ticks == process->start_ticks)
			return true;
	return false;
}

struct proc_list proc_descendants(pid_t process, const struct proc_list *except)
{
	/* The `children` file needs CONFIG_PROC_CHILDREN. Without it, every process is read. */
	bool scan = getenv("BURSAR_SCAN_PROC") || access("/proc/thread-self/children", R_OK);
	auto_proc_list struct proc_list all = scan ? read_all("/proc", true) : (struct proc_list){};
	auto_proc_list struct proc_list queue = {};
	struct proc_list found = {};

	if (!proc_stat_of(process, vec_push(&queue.list)))
		return found;
	for (size_t i = 0; i < queue.list.count; i++) {
		const struct proc_stat parent = queue.list.items[i];
		/* If it has gone, the children of its id may be those of an unrelated process. */
		auto_close int dir = proc_stat_open(&parent);

		if (dir < 0 ||
		    (i && (parent.id == process || (except && is_listed(except, &parent)))))
			continue;
		if (i)
			*vec_push(&found.list) = parent;
		if (scan)
			add_scanned_children(&queue, &all, parent.id);
		else
			add_listed_children(&queue, dir, parent.id);
	}
	return found;
}

struct proc_list proc_lineage(void)
{
	struct proc_list lineage = {};
	struct proc_stat stat;

	for (bool more = proc_stat_at(AT_FDCWD, "/proc/self", &stat);
	     more && !proc_list_find(&lineage, stat.id); more = proc_stat_of(stat.parent, &stat))
		*vec_push(&lineage.list) = stat;
	return lineage;
}

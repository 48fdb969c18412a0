/* What must not be put under a budget, checked before anything joins and can be killed. */
#include <dirent.h>
#include <fcntl.h>
#include <string.h>

#include "base/error.h"
#include "base/process.h"
#include "base/procfs.h"
#include "core/internal.h"

#define KTHREADD 2

/* /proc may be an outer namespace's, so the parent is found by its folder and not by its number. */
static bool is_ancestor(pid_t pid)
{
	auto_proc_list struct proc_list lineage = proc_lineage();
	struct proc_stat wanted;

	return pid == getppid() ||
	       (proc_stat_of_pid(pid, &wanted) && proc_list_find(&lineage, wanted.id));
}

static bool is_host_init(const struct job *job, pid_t pid)
{
	return pid == 1 && engine_sees_host(job->core->engine);
}

int target_check_pid(const struct job *job, pid_t pid, bool spare_root)
{
	if (pid == getpid())
		return fail(EINVAL, "process %d is bursar itself", pid);
	if (!options_kill(job->setup.options))
		return 0;
	if (is_host_init(job, pid))
		return fail(EPERM, "a budget on the host's init could kill everything; "
				   "choose a process below it, or use --enforce report");
	if (pid == KTHREADD && engine_sees_host(job->core->engine))
		return fail(EPERM,
			    "process %d is the parent of the kernel's own threads, which "
			    "cannot be put under a budget",
			    pid);
	if (!spare_root && is_ancestor(pid))
		return fail(EPERM,
			    "process %d is an ancestor of bursar, and a budget would kill it; "
			    "--spare-root budgets only its descendants",
			    pid);
	return 0;
}

/* Whether bursar, its parent or the host's init is in this cgroup or below. Takes over `fd`. */
static bool holds_vital_process(const struct job *job, int fd)
{
	auto_free char *pids = procfs_read(fd, "cgroup.procs", nullptr);
	DIR *folder = fdopendir(fd);
	bool found = false;

	for (char *rest = pids, *line; !found && (line = strsep(&rest, "\n"));) {
		pid_t pid = (pid_t)strtol(line, nullptr, 10);

		found = pid && (pid == getpid() || pid == getppid() || is_host_init(job, pid));
	}
	for (struct dirent *entry; pids && folder && !found && (entry = readdir(folder));)
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") &&
		    strcmp(entry->d_name, ".."))
			found = holds_vital_process(
				job, openat(fd, entry->d_name, O_RDONLY | O_CLOEXEC));
	if (folder)
		closedir(folder);
	return found;
}

/* Only the top of a hierarchy has a release agent (v1), or lacks events (v2). */
static bool is_root(int fd)
{
	return !faccessat(fd, "release_agent", F_OK, 0) ||
	       (!faccessat(fd, "cgroup.controllers", F_OK, 0) &&
		faccessat(fd, "cgroup.events", F_OK, 0));
}

int target_check_cgroup(const struct job *job, const char *path)
{
	auto_close int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0 || !options_kill(job->setup.options))
		return 0;
	if (is_root(fd))
		return fail(EPERM,
			    "%s is the root cgroup, where a budget could kill everything; "
			    "choose one below it, or use --enforce report",
			    path);
	if (holds_vital_process(job, take_fd(&fd)))
		return fail(EPERM,
			    "the cgroup %s holds bursar, its parent or init, which a budget would "
			    "kill; start bursar outside it, or use --pid with --spare-root",
			    path);
	return 0;
}

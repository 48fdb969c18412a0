#include "soak/usage.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/process.h"
#include "base/procfs.h"
#include "leaks/tallies.h"

static int64_t count_fds(int dir)
{
	auto_closedir DIR *listing = procfs_list(dir, "fd");
	int64_t count = 0;

	while (listing && procfs_next_number(listing))
		count++;
	return listing ? count : -1;
}

int usage_add(struct usage *usage, int dir)
{
	auto_free char *status = procfs_read(dir, "status", nullptr);
	/* Unlike the counters in `status`, this is exact. */
	auto_free char *memory = status ? procfs_read(dir, "smaps_rollup", nullptr) : nullptr;
	int64_t fds = memory ? count_fds(dir) : -1;

	if (fds < 0 || tallies_add(&usage->tallies, dir))
		return fail_errno("cannot read the worker's memory and fds in /proc");
	usage->rss_bytes += 1024 * (procfs_field(memory, "Rss:") + procfs_field(memory, "Swap:"));
	usage->fds += fds;
	usage->threads += procfs_field(status, "Threads:");
	return 0;
}

/* A zombie has no memory to read, but zombies that accumulate are a leak, so each counts as a
 * thread. */
static int add_descendant(struct usage *usage, const struct proc_stat *process)
{
	auto_close int dir = proc_stat_open(process);
	int error = dir < 0 ? -ENOENT : usage_add(usage, dir);
	auto_free char *status = error ? procfs_read(dir, "status", nullptr) : nullptr;

	if (!status)
		return 0;
	if (procfs_field(status, "VmSize:") >= 0)
		return error;
	usage->threads++;
	return 0;
}

int usage_of_tree(struct usage *usage, int dir)
{
	struct proc_stat root;

	*usage = (struct usage){};

	int error = usage_add(usage, dir);

	if (error || !proc_stat_at(dir, ".", &root))
		return error;

	auto_proc_list struct proc_list descendants = proc_descendants(root.id, nullptr);

	vec_foreach(descendant, &descendants.list)
		error = error ?: add_descendant(usage, descendant);
	return error;
}

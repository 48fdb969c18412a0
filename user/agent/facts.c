#include "agent/facts.h"

#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/process.h"
#include "base/procfs.h"
#include "base/glob.h"

bool facts_read(struct facts *facts, int dir)
{
	auto_free char *status = procfs_read(dir, "status", nullptr);
	struct procfs_numbers uids = procfs_numbers(status, "Uid:");
	struct proc_stat stat;

	*facts = (struct facts){ .cgroups = procfs_read(dir, "cgroup", nullptr),
				 .exe = procfs_link(dir, "exe") };
	facts->line = procfs_command_line(dir, &facts->program);
	if (!uids.count || !facts->cgroups || !facts->line || !proc_stat_at(dir, ".", &stat))
		return false;

	/* In this order, so that a delay between the two makes the process seem older. */
	uint64_t now = now_ns(), age = proc_stat_age_ns(&stat);

	facts->uid = (uid_t)uids.at[0];
	facts->one_uid = uids.at[1] == uids.at[0] && uids.at[2] == uids.at[0];
	facts->pid_depth = procfs_numbers(status, "NSpid:").count;
	facts->self = stat.id;
	facts->parent = stat.parent;
	facts->comm = must(strdup(stat.comm));
	facts->born_ns = age < now ? now - age : 0;
	return true;
}

void facts_free(struct facts *facts)
{
	free(facts->comm);
	free(facts->program);
	free(facts->exe);
	free(facts->line);
	free(facts->cgroups);
}

/* Each line reads ID:CONTROLLERS:PATH. */
static char *next_cgroup(char **rest)
{
	char *line = strsep(rest, "\n");

	return line ? strchr(line, '/') : nullptr;
}

char *facts_cgroup(const struct facts *facts, const char *pattern)
{
	auto_free char *lines = must(strdup(facts->cgroups));
	auto_free char *below = format_string("%s/", pattern);
	const char *longest = "";
	char *rest = lines;

	for (const char *path; (path = next_cgroup(&rest));)
		if (strlen(path) > strlen(longest) &&
		    (glob_file(pattern, path) || glob_file(below, path)))
			longest = path;
	return *longest ? must(strdup(longest)) : nullptr;
}

bool facts_in_cgroup(const struct facts *facts, const char *pattern)
{
	auto_free char *path = facts_cgroup(facts, pattern);

	return path;
}

bool facts_run_command(const struct facts *facts, const char *pattern)
{
	if (strchr(pattern, ' '))
		return glob_text(pattern, facts->line);

	/* Servers such as Redis and nginx write their state over their arguments. */
	auto_free char *word = must(strndup(facts->program, strcspn(facts->program, " ")));

	return glob_file(pattern, facts->program) || glob_file(pattern, word) ||
	       (facts->exe && glob_file(pattern, facts->exe)) || glob_comm(pattern, facts->comm);
}

bool pidfd_is_alive(int pidfd)
{
	struct pollfd ended = { .fd = pidfd, .events = POLLIN };

	return pidfd >= 0 && !poll(&ended, 1, 0);
}

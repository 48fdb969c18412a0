#include "agent/facts.h"

#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/procfs.h"
#include "base/glob.h"

#define STAT_START_TIME 22

static bool read_status(struct facts *facts, int dir)
{
	auto_free char *status = procfs_read(dir, "status", NULL);
	char *uids = status ? strstr(status, "\nUid:") : NULL;

	if (!uids)
		return false;
	facts->uid = strtoul(uids + strlen("\nUid:"), &uids, 10);

	uid_t effective = strtoul(uids, &uids, 10), saved = strtoul(uids, NULL, 10);

	facts->one_uid = effective == facts->uid && saved == facts->uid;
	for (const char *at = strstr(status, "\nNSpid:"); at && *++at && *at != '\n';)
		facts->pid_depth += *at == '\t';
	facts->self = (pid_t)procfs_field(status, "Pid:");
	facts->parent = (pid_t)procfs_field(status, "PPid:");
	return true;
}

static bool read_stat(struct facts *facts, int dir)
{
	auto_free char *stat = procfs_read(dir, "stat", NULL);
	const char *name = stat ? strchr(stat, '(') : NULL, *at = name ? strrchr(name, ')') : NULL;

	if (!at)
		return false;
	facts->comm = must(strndup(name + 1, at - name - 1));
	for (int field = 2; at && field < STAT_START_TIME; field++)
		at = strchr(at + 1, ' ');

	uint64_t since_boot = at ? strtoull(at, NULL, 10) * (SECOND / sysconf(_SC_CLK_TCK)) : 0;
	uint64_t now = now_ns(), age = clock_ns(CLOCK_BOOTTIME) - since_boot;

	facts->born_ns = age < now ? now - age : 0;
	return at;
}

static bool read_arguments(struct facts *facts, int dir)
{
	size_t length;

	facts->line = procfs_read(dir, "cmdline", &length);
	if (!facts->line)
		return false;
	facts->program = must(strdup(facts->line));
	for (size_t i = 0; i + 1 < length; i++)
		if (!facts->line[i])
			facts->line[i] = ' ';
	return true;
}

bool facts_read(struct facts *facts, int dir)
{
	*facts = (struct facts){ .cgroups = procfs_read(dir, "cgroup", NULL),
				 .exe = procfs_link(dir, "exe") };
	return facts->cgroups && read_status(facts, dir) && read_stat(facts, dir) &&
	       read_arguments(facts, dir);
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

	return line ? strchr(line, '/') : NULL;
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
	return *longest ? must(strdup(longest)) : NULL;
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

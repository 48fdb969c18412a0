#include "serve/claim.h"

#include <fcntl.h>
#include <string.h>
#include <sys/pidfd.h>

#include "base/error.h"
#include "base/procfs.h"

#define PID_LEVELS_MAX 33

/* A process's numbers, from the namespace of the mounted /proc inwards. */
struct numbers {
	pid_t at[PID_LEVELS_MAX];
	size_t count;
};

static struct numbers numbers_behind(int pidfd)
{
	auto_free char *name = format_string("/proc/self/fdinfo/%d", pidfd);
	auto_free char *info = procfs_read(AT_FDCWD, name, NULL);
	char *at = info ? strstr(info, "\nNSpid:") : NULL;
	struct numbers numbers = { 0 };

	for (at = at ? at + strlen("\nNSpid:") : ""; *at == '\t' && numbers.count < PID_LEVELS_MAX;)
		numbers.at[numbers.count++] = (pid_t)strtol(at, &at, 10);
	return numbers;
}

/* Its number in the namespace that `viewer` lives in, if it is in that one or below. */
static pid_t number_for(pid_t viewer, int pidfd)
{
	auto_close int theirs = pidfd_open(viewer, 0);
	size_t level = numbers_behind(theirs).count;

	return level ? numbers_behind(pidfd).at[level - 1] : 0;
}

pid_t pid_for_client(const struct client *client, pid_t pid)
{
	auto_close int pidfd = pidfd_open(pid, 0);
	pid_t number = number_for(client_peer(client)->pid, pidfd);

	return number > 0 ? number : 0;
}

int claim_confirm(const struct claim *claim)
{
	return pidfd_is_alive(claim->pidfd) ? 0 : fail(ESRCH, "the process has ended");
}

static int read_claimed(struct claim *claim, const struct client *client)
{
	auto_close int dir = procfs_open(claim->pid);

	if (dir < 0 || !facts_read(&claim->facts, dir) || claim_confirm(claim))
		return fail(ESRCH, "the process has ended");
	if (claim->facts.uid != client_peer(client)->uid || !claim->facts.one_uid)
		return fail(EPERM, "the agent takes only a process that runs as the user who asks");
	return 0;
}

int claim_peer(struct claim *claim, const struct client *client)
{
	claim->pid = client_peer(client)->pid;
	if (!claim->pid)
		return fail(ESRCH, "the agent cannot see this process: it needs the host's PID "
				   "namespace, or one that it shares with its clients");
	claim->pidfd = pidfd_open(claim->pid, 0);

	int error = read_claimed(claim, client);

	/* A connection can outlive the process that made it. */
	if (!error && claim->facts.born_ns > client_since_ns(client))
		return fail(ESRCH, "the process that connected has ended");
	return error;
}

/* If the parent dies in between, the child gets another, and the second look tells. */
static pid_t grandparent_of(const struct claim *claim)
{
	auto_free char *path = format_string("/proc/%d/status", claim->facts.parent);
	auto_free char *parent = procfs_read(AT_FDCWD, path, NULL);
	auto_free char *own_path = format_string("/proc/%d/status", claim->facts.self);
	auto_free char *own = procfs_read(AT_FDCWD, own_path, NULL);

	return procfs_field(own, "PPid:") == claim->facts.parent
		       ? (pid_t)procfs_field(parent, "PPid:")
		       : -1;
}

int claim_child(struct claim *claim, struct client *client)
{
	auto_claim struct claim peer = NO_CLAIM;

	claim->pidfd = client_take_fd(client);

	int error = claim_peer(&peer, client);

	if (error)
		return error;
	claim->pid = number_for(getpid(), claim->pidfd);
	if (claim->pid <= 0)
		return fail(EBADF, "the request must come with the pidfd of a live process");
	error = read_claimed(claim, client);
	if (error)
		return error;
	if (claim->facts.parent != peer.facts.self && grandparent_of(claim) != peer.facts.self)
		return fail(EPERM, "the agent takes only a child of the process that asks");
	return claim_confirm(&peer) ?: claim_confirm(claim);
}

void claim_free(struct claim *claim)
{
	cleanup_fd(&claim->pidfd);
	facts_free(&claim->facts);
}

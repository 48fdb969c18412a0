#include "agent/verified_peer.h"

#include <sys/pidfd.h>

#include "base/error.h"
#include "base/process.h"
#include "base/procfs.h"

/* Its number in the namespace that `viewer` lives in, if it is in that one or below. */
static pid_t number_for(pid_t viewer, int pidfd)
{
	auto_close int theirs = pidfd_open(viewer, 0);
	size_t level = procfs_pidfd_ids(theirs).count;

	return level ? (pid_t)procfs_pidfd_ids(pidfd).at[level - 1] : 0;
}

pid_t pid_for_client(const struct client *client, pid_t pid)
{
	auto_close int pidfd = pidfd_open(pid, 0);
	pid_t number = number_for(client_peer(client)->pid, pidfd);

	return number > 0 ? number : 0;
}

int peer_confirm(const struct verified_peer *verified)
{
	return pidfd_is_alive(verified->pidfd) ? 0 : fail(ESRCH, "the process has ended");
}

static int read_verified(struct verified_peer *verified, const struct client *client)
{
	auto_close int dir = procfs_open(verified->pid);

	if (dir < 0 || !facts_read(&verified->facts, dir) || peer_confirm(verified))
		return fail(ESRCH, "the process has ended");
	if (verified->facts.uid != client_peer(client)->uid || !verified->facts.one_uid)
		return fail(EPERM, "the agent takes only a process that runs as the user who asks");
	return 0;
}

int verify_peer(struct verified_peer *verified, const struct client *client)
{
	verified->pid = client_peer(client)->pid;
	if (!verified->pid)
		return fail(ESRCH, "the agent cannot see this process: it needs the host's PID "
				   "namespace, or one that it shares with its clients");
	verified->pidfd = pidfd_open(verified->pid, 0);

	int error = read_verified(verified, client);

	/* A connection can outlive the process that made it. */
	if (!error && verified->facts.born_ns > client_since_ns(client))
		return fail(ESRCH, "the process that connected has ended");
	return error;
}

/* If the parent dies in between, the child gets another, which the second read shows. */
static pid_t grandparent_of(const struct verified_peer *verified)
{
	struct proc_stat parent, own;
	bool is_read = proc_stat_of(verified->facts.parent, &parent) &&
		       proc_stat_of(verified->facts.self, &own);

	return is_read && own.parent == parent.id ? parent.parent : -1;
}

int verify_child(struct verified_peer *verified, struct client *client)
{
	auto_peer struct verified_peer peer = NO_PEER;

	verified->pidfd = client_take_fd(client);

	int error = verify_peer(&peer, client);

	if (error)
		return error;
	verified->pid = number_for(getpid(), verified->pidfd);
	if (verified->pid <= 0)
		return fail(EBADF, "the request must come with the pidfd of a live process");
	error = read_verified(verified, client);
	if (error)
		return error;
	if (verified->facts.parent != peer.facts.self &&
	    grandparent_of(verified) != peer.facts.self)
		return fail(EPERM, "the agent takes only a child of the process that asks");
	return peer_confirm(&peer) ?: peer_confirm(verified);
}

void peer_free(struct verified_peer *verified)
{
	cleanup_fd(&verified->pidfd);
	facts_free(&verified->facts);
}

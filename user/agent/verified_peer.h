/* Proving that a process is a client's to hand over. A PID alone could be anyone's by now. */
#pragma once

#include "base/memory.h"
#include "agent/facts.h"
#include "socket/server.h"

struct verified_peer {
	int pidfd;
	pid_t pid;
	struct facts facts;
};

#define NO_PEER (struct verified_peer){ .pidfd = -1 }

/* The process that connected. */
int verify_peer(struct verified_peer *verified, const struct client *client);
/* The one whose pidfd the client sent: its child, or its child's, and wholly its user's. */
int verify_child(struct verified_peer *verified, struct client *client);
/* Whether the process still runs, and so was the one that had verified->pid until now. */
int peer_confirm(const struct verified_peer *verified);
void peer_free(struct verified_peer *verified);

/* The number that a process has in the client's PID namespace, or 0. */
pid_t pid_for_client(const struct client *client, pid_t pid);

#define auto_peer __attribute__((cleanup(peer_free)))

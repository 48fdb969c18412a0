/* Proving that a process is a client's to hand over. A PID alone could be anyone's by now. */
#pragma once

#include "base/memory.h"
#include "serve/facts.h"
#include "server/server.h"

struct claim {
	int pidfd;
	pid_t pid;
	struct facts facts;
};

#define NO_CLAIM            \
	(struct claim)      \
	{                   \
		.pidfd = -1 \
	}

/* The process that connected. */
int claim_peer(struct claim *claim, const struct client *client);
/* The one whose pidfd the client sent: its child, or its child's, and wholly its user's. */
int claim_child(struct claim *claim, struct client *client);
/* Whether the process still runs, and so was the one that had claim->pid until now. */
int claim_confirm(const struct claim *claim);
void claim_free(struct claim *claim);

/* The number that a process has in the client's PID namespace, or 0. */
pid_t pid_for_client(const struct client *client, pid_t pid);

#define auto_claim __attribute__((cleanup(claim_free)))

/*
 * The kernel does not say whether a signal was sent to one process or to its group. The witness is
 * an idle child in bursar's group with all signals blocked: what is pending for it went to the
 * group. It also passes on KILL, which bursar cannot catch, by killing the command if bursar dies.
 */
#pragma once

#include <sys/types.h>

struct witness {
	int pidfd;
	int channel; /* readable when the answer has come, or the witness has died */
	pid_t pid;
};

/* All signals must be blocked. */
int witness_start(struct witness *witness, int command_pidfd);
void witness_dismiss(struct witness *witness);

/* Did it get this signal from this sender too? The answer is `otherwise` if it has died. */
void witness_ask(const struct witness *witness, int signal, pid_t sender);
bool witness_answer(const struct witness *witness, bool otherwise);

/* It stays stopped until the group is continued, or it is next asked. */
void witness_stop(const struct witness *witness);

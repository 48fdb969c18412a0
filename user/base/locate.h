/* How a process finds the socket of its run, or the agent's. This is part of libbursar too. */
#pragma once

#include "base/call.h"

#define SOCKET_VARIABLE "BURSAR_SOCKET"
#define AGENT_VARIABLE "BURSAR_AGENT"
#define AGENT_SOCKET "/run/bursar/agent.sock"
/* An ancestor with this name has the address after it on its command line. */
#define GUARDIAN_NAME "bursar-guard"

/* Where the agent listens, or would; and the same if there is a socket there, or else nullptr. */
const char *agent_address(void);
const char *agent_found(void);

/* BURSAR_SOCKET, or what it was for the command above us, or nullptr. Valid until the next call. */
const char *socket_above(void);
/* Where spans are begun: that, or a run in another namespace that has us, or the agent, or nullptr.
 */
const char *socket_found(void);

/* call_connect(), which for a run in another network namespace goes through RUNS_FOLDER. */
int socket_connect(const char *address, struct reply *reply);

/* A run's name ends with a dash and this number for its PID namespace. 0 without /proc. */
unsigned long pid_namespace(void);

/* The resident agent: one load of the BPF programs, for its clients' jobs and for its watches. */
#pragma once

#include "config/options.h"

#define AGENT_POLICY "/etc/bursar/agent.ini"
#define AGENT_LISTEN "127.0.0.1:9749"
#define AGENT_CAPACITY 16384

struct agent_setup {
	const char *socket; /* each may be nullptr for none */
	const char *listen;
	const char *policy;
	bool sidecar;	/* with no watch in the policy, watch every other container */
	bool take_over; /* the socket's name, from an agent that has it */
	enum fd_source fd_source;
	uint32_t capacity;
};

/* Serves until a signal has come and the running jobs have ended. */
int agent_serve(const struct agent_setup *setup);

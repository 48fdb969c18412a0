/* A run whose books the agent keeps. The command, its guardian and the outputs stay this user's. */
#pragma once

#include <jansson.h>

#include "launch/launch.h"

/* The agent's socket, if there is one and this process could not keep the books itself; or NULL. */
const char *remote_agent(void);

/* Has the agent account for the command, lets it run, and waits for the report. Frees `launch`. */
int remote_run(const char *agent, struct launch *launch, const struct options *options,
	       char **command, json_t **report);

/* `run` without privileges: it launches the command, and the agent or a root helper keeps the
 * books. */
#pragma once

#include "config/options.h"
#include "view/load.h"

/* The agent's socket if there is one and we need it, or else nullptr. */
const char *remote_agent(void);
/* Whether we lack the privileges, and there is an agent or --sudo was given. */
bool remote_is_needed(const struct options *options);
int remote_run(const struct options *options, char **command, struct saved_report *report);

/* `run --sudo`: a root helper keeps the books, and answers the agent's verbs for that one run. */
#pragma once

/*
 * Runs sudo, which may ask for a password and has exited when this returns. Gives the connection to
 * the helper, or a negative errno. The helper becomes our child.
 */
int sudo_connect(const char *address);

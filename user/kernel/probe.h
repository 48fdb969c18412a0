/* What this host allows. Each check returns 0, or a negative errno with the cause and the remedy.
 */
#pragma once

#include <stdbool.h>

int probe_btf(void);
int probe_capabilities(void);
int probe_fentry(void);

/* Sends libbpf's own messages to stderr if BURSAR_DEBUG is set, and otherwise nowhere. */
void probe_route_messages(void);

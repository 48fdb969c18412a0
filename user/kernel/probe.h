/*
 * What this host allows. Each check returns 0, or a negative errno with the cause and the remedy.
 */
#pragma once

#include <stdbool.h>

#include "kernel/kernel_types.h"

int probe_btf(void);
int probe_capabilities(void);
int probe_fentry(const struct kernel_types *types);

/* Whether BURSAR_DEBUG is set. */
bool probe_debugging(void);
/* Sends libbpf's own messages to stderr when debugging, and otherwise nowhere. */
void probe_route_messages(void);

#pragma once

#include "bpf/event_types.h"

/*
 * Opens the very file that the event describes, for reading, or returns -1. `path` is what its
 * process calls it, and `within` its path in its own file system.
 */
int locate_file(const struct file_event *event, const char *path, const char *within);

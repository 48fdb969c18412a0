/* What keeps an event loop of Node.js alive. */
#pragma once

#include "runtimes/v8_stack.h"

/*
 * Puts a note for each thing that keeps the thread's loop alive, or that a spawnSync() of the
 * thread waits for. `name` is what the notes call the loop. False if it has none whose handles add
 * up.
 */
bool node_loop_put(struct v8 *v8, const struct v8_stack *stack, const char *name);
bool node_loop_is_waiting(const struct target_thread *thread);

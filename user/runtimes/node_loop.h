/* What keeps an event loop of Node.js alive. */
#pragma once

#include "runtimes/v8_stack.h"

/*
 * Puts a note for each thing that the thread's loop waits for, which begins with `subject`. False
 * if it has no loop whose handles add up.
 */
bool node_loop_put(struct v8 *v8, const struct v8_stack *stack, const char *subject);
bool node_loop_is_waiting(const struct target_thread *thread);

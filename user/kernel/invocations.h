/* What each process was given at its last exec, by proc.invocation. A fork inherits it. */
#pragma once

#include "kernel/engine.h"

/* Both give nullptr if it is not known. The text lasts until the next drain of the ring. */
const char *invocation_script(struct engine *engine, uint32_t id);
/* Kept only in an account with ACCOUNT_ALL_ARGUMENTS. */
const char *invocation_line(struct engine *engine, uint32_t id);

/* For user/kernel: these take the ring's records, and forget what no process can still refer to. */
struct invocations;

struct invocations *invocations_new(struct engine *engine);
void invocations_learn(struct invocations *invocations, const struct event_head *event);
void invocations_trim(struct invocations *invocations);
void invocations_free(struct invocations *invocations);

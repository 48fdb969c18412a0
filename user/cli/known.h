#pragma once

#include "base/call.h"
#include "judge/known.h"

/* Sends a file's text, for the connection's next request to use. Fails as call() does. */
int known_send(int fd, const struct known *known, struct reply *reply);

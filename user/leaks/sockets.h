/* Where sockets lead, from the tables in /proc/PID/net. */
#pragma once

#include <jansson.h>

/* In a list from descriptors_read(), replaces the path of each socket with its endpoints. */
void sockets_describe(int dir, json_t *fds);

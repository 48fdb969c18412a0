/* Takes a process's tallies from /proc. `dir` is its folder there. */
#pragma once

#include "judge/tallies.h"
#include "leaks/mappings.h"

/* Adds one process. It needs no access to `fd`, which only the process's own user may list. */
int tallies_add(struct tallies *tallies, int dir);

/* The two halves of that, for those who have read these already. `infos` is its `fdinfo`. */
void tallies_add_fd(struct tallies *tallies, int infos, const char *info);
void tallies_add_mappings(struct tallies *tallies, int dir, const struct mappings *by_address);

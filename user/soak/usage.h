/* What a soak measures, from /proc. `dir` is a process's folder there. */
#pragma once

#include "soak/trial.h"

/* Adds one process. Swapped-out memory counts as resident: it is no less held. */
int usage_add(struct usage *usage, int dir);
/* A process and its live descendants. */
int usage_of_tree(struct usage *usage, int dir);

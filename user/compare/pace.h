/* Tells a slower runner, on which everything takes more CPU time, from slower code. */
#pragma once

#include "compare/runs.h"

/* Sets the pace of each run that has enough tests, or else commands, in common with the base. */
void pace_estimate(struct runs *runs);

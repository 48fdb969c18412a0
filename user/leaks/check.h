/* Comparing a running process with its baseline. */
#pragma once

#include "leaks/baseline.h"

/* Settles, measures the baseline's gates, and makes the report. */
int check_baseline(struct baseline *baseline, const struct options *options,
		   struct report **report);

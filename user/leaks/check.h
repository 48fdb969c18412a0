/* Comparing a running process with its baseline. */
#pragma once

#include "leaks/baseline.h"

/* Settles, measures the baseline's gates, and makes the report. Returns its exit status. */
int check_baseline(struct baseline *baseline, const struct options *options, json_t **report);

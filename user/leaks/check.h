/* Comparing a running process with its baseline. */
#pragma once

#include "config/options.h"

/* Settles, and makes the report, whose `exit_status` is the verdict. `baseline` must be valid. */
int check_baseline(const json_t *baseline, const struct options *options, json_t **report);

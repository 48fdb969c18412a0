#pragma once

#include "config/options.h"
#include "judge/leaks.h"

/* An empty set that judges by --leaks, --leaks-in and --ignore, and outlives the options. */
struct leaks *leaks_for(const struct options *options);

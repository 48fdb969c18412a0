/* What each counter is called in reports, views and metrics. */
#pragma once

#include <jansson.h>

#include "bpf/counter_types.h"

enum counter_unit {
	UNIT_BYTES,
	UNIT_EVENTS,
	UNIT_NANOSECONDS,
};

struct counter_name {
	const char *key;   /* in a `counters` object */
	const char *label; /* follows an amount: "3 MiB read from storage" */
	enum counter_unit unit;
	const char *metric, *help;
};

extern const struct counter_name counter_names[COUNTER_COUNT];

/* One that has no bit in `counted` is null. */
json_t *counters_json(const struct counters *counters, unsigned counted);

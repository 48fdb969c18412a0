/* Numbers that only the workload knows, as it reports them: `gauge=NAME:VALUE[:TOLERANCE]`. */
#pragma once

#include "base/wire.h"

#define GAUGES_MAX 16
#define GAUGE_NAME_SIZE 64

struct gauge {
	char name[GAUGE_NAME_SIZE];
	int64_t value, tolerance;
};

struct gauges {
	size_t count;
	struct gauge items[GAUGES_MAX];
};

/* Adds a gauge, or replaces the one of that name. */
int gauges_set(struct gauges *gauges, const char *name, int64_t value, int64_t tolerance);
/* Sets each gauge of a message. */
int gauges_read(struct gauges *gauges, const struct wire_message *message);
const struct gauge *gauges_find(const struct gauges *gauges, const char *name);

/* `bursar top`: samples on a timer, and hands each to the screen or prints it. */
#pragma once

#include "core/core.h"
#include "top/table.h"

enum top_output {
	TOP_SCREEN,
	TOP_TEXT,
	TOP_JSON,
};

struct top_setup {
	enum top_output output;
	struct choice choice;
	uint64_t interval_ns;
	uint64_t count, rows; /* 0 for no limit */
	const char *open;     /* a PID, or a cgroup; or nullptr */
	struct engine_setup engine;
};

struct top {
	const struct top_setup *setup;
	struct core *core;
	struct machine machine;
	struct groupings groupings;
	struct focus focus;
	struct screen *screen; /* nullptr in batch mode */
	uint64_t samples;
	int error;
};

/* Returns when the count is reached, on a signal or on a key. */
int top_run(const struct top_setup *setup);

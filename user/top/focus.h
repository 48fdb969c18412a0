/* The row that is open: an account below the machine's, which the kernel finds culprits for. */
#pragma once

#include "top/rows.h"

/* A zeroed one is closed. */
struct focus {
	uint32_t account;
	enum grouping by;
	uint32_t serial;
	char *cgroup, *title;
	size_t members;
	int64_t steal_before_ns;
};

bool focus_is_on(const struct focus *focus, enum grouping by, const struct row *row);

int focus_open(struct focus *focus, struct machine *machine, const struct groupings *groupings,
	       enum grouping by, const struct row *row);
/* After each sample: makes the account's members those of the row again. */
int focus_follow(struct focus *focus, struct machine *machine, const struct groupings *groupings);
void focus_close(struct focus *focus, struct machine *machine);

/* Since it was opened, with a report's keys: name, wall_ns, wall_split, starvation and so on. */
json_t *focus_report(const struct focus *focus, struct machine *machine);

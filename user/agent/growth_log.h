/* Which of a watch's scans for growth are worth a line of the log, and what that line says. */
#pragma once

#include <jansson.h>

#include "judge/tallies.h"

/* The kinds of resource, and then the tallies. */
constexpr size_t GROWTH_KINDS = (size_t)HELD_KINDS + TALLIES;

struct growth_log {
	size_t grown[GROWTH_KINDS], logged[GROWTH_KINDS];
	bool tallied;
};

const char *growth_kind_name(size_t kind);
/* Notes a finished scan, and says whether to log it. */
bool growth_is_news(struct growth_log *log, const struct leaks *leaks);
/* The line's fields. It puts the leaks. */
json_t *growth_describe(void *leaks);

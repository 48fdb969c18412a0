/* Which of the things still held are really leaks. */
#pragma once

#include "config/options.h"

/*
 * Removes from the lists of a report's `leaks` object what --leaks-in, --ignore and the built-in
 * rules excuse, and adds their number to leaks.excused. Returns how many leaks remain, the
 * entries of leaks.gauges among them.
 */
size_t leaks_excuse(json_t *leaks, const struct options *options);

/* Whether --leaks-in, if it was given, covers this executable. */
bool leaks_judged_in(const struct options *options, const char *exe);

#include "view/figures.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"

/* Three significant digits, without the zeros that say nothing. */
static struct figure with_unit(double value, const char *unit)
{
	struct figure figure;

	snprintf(figure.text, sizeof(figure.text), value < 999 ? "%.3g %s" : "%.0f %s", value,
		 unit);
	return figure;
}

struct figure say_duration(double ns)
{
	double seconds = round(ns / SECOND), minutes = round(seconds / 60);
	struct figure figure;

	if (ns < 1)
		return with_unit(0, "s");
	if (ns < 999.5 * MICROSECOND)
		return with_unit(ns / MICROSECOND, "us");
	if (ns < 999.5 * MILLISECOND)
		return with_unit(ns / MILLISECOND, "ms");
	if (seconds < 120)
		return with_unit(ns / SECOND, "s");
	if (seconds < 3600)
		snprintf(figure.text, sizeof(figure.text), "%.0f min %.0f s", floor(seconds / 60),
			 fmod(seconds, 60));
	else
		snprintf(figure.text, sizeof(figure.text), "%.0f h %.0f min", floor(minutes / 60),
			 fmod(minutes, 60));
	return figure;
}

struct figure say_size(double bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB" };
	size_t unit = 0;

	for (; bytes >= 1024 && unit + 1 < ARRAY_SIZE(units); unit++)
		bytes /= 1024;
	return with_unit(bytes, units[unit]);
}

struct figure say_count(double count)
{
	struct figure figure = { 0 };
	char digits[24], *out = figure.text;

	snprintf(digits, sizeof(digits), "%.0f", fabs(count));
	if (count <= -1)
		*out++ = '-';
	for (size_t i = 0, length = strlen(digits); i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	return figure;
}

struct figure say_percent(double fraction)
{
	struct figure figure = { "<1%" };

	if (fraction <= 0 || fraction >= 0.005)
		snprintf(figure.text, sizeof(figure.text), "%.0f%%", 100 * fraction);
	return figure;
}

struct figure say_many(double count, const char *noun)
{
	struct figure figure = say_count(count);
	size_t length = strlen(figure.text);
	const char *plural = noun[strlen(noun) - 1] == 's' ? "es" : "s";

	snprintf(figure.text + length, sizeof(figure.text) - length, " %s%s", noun,
		 count == 1 ? "" : plural);
	return figure;
}

#include "view/figures.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"

static uint64_t whole(double figure)
{
	return (uint64_t)fmin(fabs(figure), 0x1p62);
}

struct quantity say_duration(double ns)
{
	return format_duration(whole(ns));
}

struct quantity say_size(double bytes)
{
	return format_size(whole(bytes));
}

struct quantity say_pace(double pace, bool in_bytes)
{
	struct quantity figure;

	snprintf(figure.text, sizeof(figure.text), "%.*g%s", fabs(pace) < 999 ? 3 : 9,
		 fabs(pace) < 999 ? pace : round(pace), in_bytes ? " B" : "");
	return figure;
}

struct quantity say_count(double count)
{
	struct quantity figure;

	snprintf(figure.text, sizeof(figure.text), "%s%.30s", count <= -1 ? "-" : "",
		 format_count(whole(count)).text);
	return figure;
}

struct quantity say_percent(double fraction)
{
	struct quantity figure = { "<1%" };

	if (fraction <= 0 || fraction >= 0.005)
		snprintf(figure.text, sizeof(figure.text), "%.0f%%", 100 * fraction);
	return figure;
}

struct quantity say_many(double count, const char *noun)
{
	struct quantity figure = say_count(count);
	size_t length = strlen(figure.text);
	const char *plural = noun[strlen(noun) - 1] == 's' ? "es" : "s";

	snprintf(figure.text + length, sizeof(figure.text) - length, " %s%s", noun,
		 count == 1 ? "" : plural);
	return figure;
}

struct quantity say_beside(double ns, double whole)
{
	struct quantity figure = say_duration(ns);

	if (whole >= SECOND && whole < 120.0 * SECOND && ns >= 0.1 * SECOND)
		snprintf(figure.text, sizeof(figure.text), "%.1f s", ns / SECOND);
	return figure;
}

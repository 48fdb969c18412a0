#include "judge/gauges.h"

#include <string.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/units.h"

const struct gauge *gauges_find(const struct gauges *gauges, const char *name)
{
	for (size_t i = 0; i < gauges->count; i++)
		if (!strcmp(gauges->items[i].name, name))
			return &gauges->items[i];
	return nullptr;
}

int gauges_set(struct gauges *gauges, const char *name, int64_t value, int64_t tolerance)
{
	const struct gauge *known = gauges_find(gauges, name);

	if (!*name || strlen(name) >= GAUGE_NAME_SIZE)
		return fail(EINVAL, "a gauge's name has 1 to %d bytes", GAUGE_NAME_SIZE - 1);
	if (value < -QUANTITY_MAX || value > QUANTITY_MAX || tolerance < 0 ||
	    tolerance > QUANTITY_MAX)
		return fail(ERANGE, "gauge %s: the value or the tolerance is out of range", name);
	if (!known && gauges->count == GAUGES_MAX)
		return fail(E2BIG, "there can be at most %d gauges", GAUGES_MAX);

	struct gauge *gauge = known ? (struct gauge *)known : &gauges->items[gauges->count++];

	*gauge = (struct gauge){ .value = value, .tolerance = tolerance };
	memcpy(gauge->name, name, strlen(name) + 1);
	return 0;
}

static int read_one(struct gauges *gauges, const char *text)
{
	auto_free char *copy = must(strdup(text));
	char *rest = copy;
	const char *name = strsep(&rest, ":"), *value_text = strsep(&rest, ":");
	int64_t value, tolerance = 0;

	if (wire_integer(value_text, &value) || (rest && wire_integer(rest, &tolerance)))
		return fail(EINVAL, "gauge '%.80s' should read NAME:INTEGER[:TOLERANCE]", text);
	return gauges_set(gauges, name, value, tolerance);
}

int gauges_read(struct gauges *gauges, const struct wire_message *message)
{
	int error = 0;

	wire_foreach(field, message)
		if (!error && !strcmp(field->key, "gauge"))
			error = read_one(gauges, field->value ?: "");
	return error;
}

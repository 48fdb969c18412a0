#include "view/measures.h"

#include <math.h>

#include "base/memory.h"
#include "view/fields.h"
#include "view/figures.h"

#define MS 1e6
#define MIB 0x1p20
#define COUNTER(key) { "counters." key, "counters." key, "counters." key }

/* clang-format off */
const struct compared_measure measures[] = {
	{ "cpu", "CPU time", IN_NANOSECONDS, MEASURE_PACED, 20 * MS, 0.2,
	  { "cpu_ns", "cpu_ns", "cpu_ns" } },
	{ "memory", "peak memory", IN_BYTES, MEASURE_PEAK, 8 * MIB, 0.2,
	  { "memory.peak_bytes", "rss_bytes", "rss.peak_bytes" } },
	{ "retained", "retained memory", IN_BYTES, MEASURE_OPTIONAL, 8 * MIB, 0.2,
	  { "memory.retained_bytes" } },
	{ "child-memory", "memory of children", IN_BYTES, MEASURE_PEAK | MEASURE_OPTIONAL,
	  8 * MIB, 0.2, { "memory.children_bytes" } },
	{ "fds", "fds opened", IN_ITEMS, 0, 5, 0.2,
	  { "fds.opened", nullptr, "fds.opened" } },
	{ "threads", "threads started", IN_ITEMS, 0, 1, 0,
	  { "threads.created", nullptr, "threads.created" } },
	{ "procs", "processes started", IN_ITEMS, 0, 1, 0,
	  { "procs.created", "count", "procs.created" } },
	{ "read", "bytes read", IN_BYTES, 0, MIB, 0.2, COUNTER("read_bytes") },
	{ "written", "bytes written", IN_BYTES, 0, MIB, 0.2, COUNTER("written_bytes") },
	{ "storage-read", "bytes from storage", IN_BYTES, MEASURE_ADVISORY, 8 * MIB, 0.5,
	  COUNTER("storage_read_bytes") },
	{ "storage-written", "bytes to storage", IN_BYTES, MEASURE_ADVISORY, 8 * MIB, 0.5,
	  COUNTER("storage_written_bytes") },
	{ "minor-faults", "minor faults", IN_ITEMS, MEASURE_ADVISORY, 10'000, 0.5,
	  COUNTER("minor_faults") },
	{ "major-faults", "major faults", IN_ITEMS, MEASURE_ADVISORY, 100, 0.5,
	  COUNTER("major_faults") },
	{ "reclaim", "time in reclaim", IN_NANOSECONDS, MEASURE_ADVISORY | MEASURE_OPTIONAL,
	  50 * MS, 0.5, COUNTER("reclaim_ns") },
	{ "swap-in", "time in swap-in", IN_NANOSECONDS, MEASURE_ADVISORY | MEASURE_OPTIONAL,
	  50 * MS, 0.5, COUNTER("swap_in_ns") },
	{ "write-throttle", "time in write throttling", IN_NANOSECONDS, MEASURE_ADVISORY | MEASURE_OPTIONAL,
	  50 * MS, 0.5, COUNTER("write_throttle_ns") },
};
/* clang-format on */

static_assert(ARRAY_SIZE(measures) == MEASURE_COUNT);

const struct compared_measure *measure_named(const char *name)
{
	for (size_t i = 0; i < MEASURE_COUNT; i++)
		if (!strcasecmp(measures[i].name, name))
			return &measures[i];
	return nullptr;
}

struct quantity measure_say(const struct compared_measure *measure, double amount)
{
	switch (measure->unit) {
	case IN_NANOSECONDS:
		return say_duration(amount);
	case IN_BYTES:
		return say_size(amount);
	default:
		return say_count(amount + 0.5);
	}
}

double number_at(const json_t *object, const char *path)
{
	size_t length = strcspn(path, ".");
	const json_t *value = json_object_getn(object, path, length);

	if (path[length])
		value = field(value, path + length + 1);
	return json_is_number(value) ? as_number(value) : NAN;
}

const char *subject_kind_name(enum subject_kind kind)
{
	static const char *const names[SUBJECT_KINDS] = { "test", "command", "total" };

	return names[kind];
}

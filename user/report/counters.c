#include "report/counters.h"

#include "report/json.h"

/* clang-format off */
const struct counter_name counter_names[COUNTER_COUNT] = {
	[COUNTER_READ] = { "read_bytes", "read", UNIT_BYTES,
		"read_bytes_total", "Bytes that read() and its like returned." },
	[COUNTER_WRITTEN] = { "written_bytes", "written", UNIT_BYTES,
		"written_bytes_total", "Bytes that write() and its like took." },
	[COUNTER_STORAGE_READ] = { "storage_read_bytes", "read from storage", UNIT_BYTES,
		"storage_read_bytes_total", "Bytes fetched from storage." },
	[COUNTER_STORAGE_WRITTEN] = { "storage_written_bytes", "written to storage", UNIT_BYTES,
		"storage_written_bytes_total", "Bytes sent to storage, or left dirty for it." },
	[COUNTER_MINOR_FAULTS] = { "minor_faults", "minor faults", UNIT_EVENTS,
		"minor_faults_total", "Page faults that needed no I/O." },
	[COUNTER_MAJOR_FAULTS] = { "major_faults", "major faults", UNIT_EVENTS,
		"major_faults_total", "Page faults that waited for a file or for swap." },
	[COUNTER_RECLAIM_NS] = { "reclaim_ns", "in reclaim", UNIT_NANOSECONDS,
		"reclaim_seconds_total", "Time spent reclaiming memory." },
	[COUNTER_SWAP_IN_NS] = { "swap_in_ns", "in swap-in", UNIT_NANOSECONDS,
		"swap_in_seconds_total", "Time spent bringing pages back from swap." },
	[COUNTER_WRITE_THROTTLE_NS] = { "write_throttle_ns", "in write throttling", UNIT_NANOSECONDS,
		"write_throttle_seconds_total", "Time for which the kernel held writers back." },
};
/* clang-format on */

json_t *counters_json(const struct counters *counters, unsigned counted)
{
	json_t *json = json_object();

	for (int it = 0; it < COUNTER_COUNT; it++)
		json_put(json, counter_names[it].key,
			 number_if(counted & 1U << it, counters->of[it]));
	return json;
}

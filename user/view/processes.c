#include "view/processes.h"

#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "view/counters.h"
#include "view/fields.h"

#define NOTABLE_CPU_NS (100.0 * MILLISECOND)
#define NOTABLE_BYTES (64.0 * 1024 * 1024)
#define NOTABLE_FAULTS 1000

static struct quantity say_pid(double pid)
{
	struct quantity figure;

	snprintf(figure.text, sizeof(figure.text), "%.0f", pid);
	return figure;
}

const struct process_column process_columns[PROCESS_COLUMNS] = {
	{ "pid", "pid", nullptr, say_pid, 0 },
	{ "cpu_ns", "CPU", "cpu", say_duration, 0 },
	{ "wait_ns", "waited", nullptr, say_duration, 0 },
	{ "fds", "fds", "fds", say_count, 0 },
	{ "threads", "threads", "threads", say_count, 0 },
	{ "rss_bytes", "resident", "rss", say_size, 0 },
	{ "read_bytes", "read", nullptr, say_size, INFINITY },
	{ "written_bytes", "written", nullptr, say_size, INFINITY },
	{ "storage_read_bytes", "disk in", nullptr, say_size, NOTABLE_BYTES },
	{ "storage_written_bytes", "disk out", "write", say_size, NOTABLE_BYTES },
	{ "minor_faults", "minflt", nullptr, say_count, INFINITY },
	{ "major_faults", "majflt", nullptr, say_count, NOTABLE_FAULTS },
	{ "reclaim_ns", "reclaim", nullptr, say_duration, NOTABLE_CPU_NS },
	{ "swap_in_ns", "swap-in", nullptr, say_duration, NOTABLE_CPU_NS },
	{ "write_throttle_ns", "throttle", nullptr, say_duration, NOTABLE_CPU_NS },
};

static bool explains_breach(const json_t *report, const struct process_column *column)
{
	return column->budget && text_is(field(report, "budget"), "exceeded", column->budget);
}

bool has_column(const json_t *report, size_t column, bool brief)
{
	const struct process_column *it = &process_columns[column];
	double total = number(field(report, "counters"), it->key);

	return column < FIRST_COUNTER_COLUMN || explains_breach(report, it) ||
	       total >= (brief ? it->notable : 1);
}

struct quantity process_cell(const json_t *process, size_t column)
{
	const struct process_column *it = &process_columns[column];
	const json_t *figure = figure_of(process, it->key);

	return json_is_number(figure) ? it->say(as_number(figure)) : (struct quantity){ "-" };
}

size_t top_processes(const json_t *report, const json_t *top[TOP_PROCESSES])
{
	const json_t *rows = field(report, "processes"), *row;
	const char *key = nullptr;
	size_t count = 0, i;

	for (i = 0; i < PROCESS_COLUMNS; i++)
		if (explains_breach(report, &process_columns[i]))
			key = process_columns[i].key;
	if (json_array_size(rows) < 2 || (!key && number(report, "cpu_ns") < NOTABLE_CPU_NS))
		return 0;
	key = key ? key : "cpu_ns";
	json_array_foreach(rows, i, row) {
		size_t place = count;

		if (!has_number(row, "pid"))
			continue;
		for (; place &&
		       as_number(figure_of(top[place - 1], key)) < as_number(figure_of(row, key));
		     place--)
			if (place < TOP_PROCESSES)
				top[place] = top[place - 1];
		if (place < TOP_PROCESSES)
			top[place] = row;
		count += count < TOP_PROCESSES;
	}
	return count;
}

#include "view/processes.h"

#include <stdio.h>

#include "base/clock.h"
#include "view/fields.h"

#define NOTABLE_CPU_NS (100.0 * MILLISECOND)

static struct quantity say_pid(double pid)
{
	struct quantity figure;

	snprintf(figure.text, sizeof(figure.text), "%.0f", pid);
	return figure;
}

const struct process_column process_columns[PROCESS_COLUMNS] = {
	{ "pid", "pid", nullptr, say_pid },
	{ "cpu_ns", "CPU", "cpu", say_duration },
	{ "wait_ns", "waited", nullptr, say_duration },
	{ "fds", "fds", "fds", say_count },
	{ "threads", "threads", "threads", say_count },
	{ "rss_bytes", "resident", "rss", say_size },
};

struct quantity process_cell(const json_t *process, size_t column)
{
	const struct process_column *it = &process_columns[column];

	return has_number(process, it->key) ? it->say(number(process, it->key))
					    : (struct quantity){ "-" };
}

size_t top_processes(const json_t *report, const json_t *top[TOP_PROCESSES])
{
	const json_t *rows = field(report, "processes"), *budget = field(report, "budget"), *row;
	const char *key = nullptr;
	size_t count = 0, i;

	for (i = 0; i < PROCESS_COLUMNS; i++)
		if (process_columns[i].budget &&
		    text_is(budget, "exceeded", process_columns[i].budget))
			key = process_columns[i].key;
	if (json_array_size(rows) < 2 || (!key && number(report, "cpu_ns") < NOTABLE_CPU_NS))
		return 0;
	key = key ? key : "cpu_ns";
	json_array_foreach(rows, i, row) {
		size_t place = count;

		if (!has_number(row, "pid"))
			continue;
		for (; place && number(top[place - 1], key) < number(row, key); place--)
			if (place < TOP_PROCESSES)
				top[place] = top[place - 1];
		if (place < TOP_PROCESSES)
			top[place] = row;
		count += count < TOP_PROCESSES;
	}
	return count;
}

/* The table of processes that the text, the Markdown and the page share. */
#pragma once

#include <jansson.h>
#include <stddef.h>

#include "view/figures.h"

enum {
	PROCESS_COLUMNS = 6,
	TOP_PROCESSES = 5
};

struct process_column {
	const char *key, *label;
	const char *budget; /* the one that this column explains */
	struct quantity (*say)(double amount);
};

extern const struct process_column process_columns[PROCESS_COLUMNS];

struct quantity process_cell(const json_t *process, size_t column);

/*
 * The few processes that used most of what went over budget, or else of the CPU. None for a run
 * so small that the totals say it all.
 */
size_t top_processes(const json_t *report, const json_t *top[TOP_PROCESSES]);

/* The table of processes that the text, the Markdown and the page share. */
#pragma once

#include <jansson.h>
#include <stddef.h>

#include "bpf/counter_types.h"
#include "view/figures.h"

enum {
	FIRST_COUNTER_COLUMN = 6, /* spans have these too */
	PROCESS_COLUMNS = FIRST_COUNTER_COLUMN + COUNTER_COUNT,
	TOP_PROCESSES = 5
};

struct process_column {
	const char *key, *label;
	const char *budget; /* the one that this column explains */
	struct quantity (*say)(double amount);
	double notable; /* of a counter: the job's total from which a brief table has room for it */
};

extern const struct process_column process_columns[PROCESS_COLUMNS];

/* A counter has a column only if the job used some of it, or for a brief table much. */
bool has_column(const json_t *report, size_t column, bool brief);

#define for_each_column(column, first, report, brief)                         \
	for (size_t column = (first); (column) < PROCESS_COLUMNS; (column)++) \
		if (has_column(report, column, brief))

struct quantity process_cell(const json_t *process, size_t column);

/*
 * The few processes that used most of what went over budget, or else of the CPU. None for a run
 * so small that the totals say it all.
 */
size_t top_processes(const json_t *report, const json_t *top[TOP_PROCESSES]);

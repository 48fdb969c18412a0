/* The agent's log: one JSON object a line. A reader that stalls must not stall the budgets. */
#pragma once

#include <event2/event.h>

#include "report/report.h"

#define JOURNAL_BACKLOG_MAX (4 << 20)

struct journal;

struct journal *journal_new(struct event_base *base, int fd);
/* Gives the reader a moment for what is left. */
void journal_free(struct journal *journal);

/* Takes over `fields`, an object, and puts `time` and `event` before them. */
void journal_write(struct journal *journal, const char *event, json_t *fields);
/*
 * The same with more fields, which are slow to make or need stacks named. `describe` runs on the
 * user's WORK_REPORT thread, so such lines keep their order only among that user's.
 */
typedef json_t *describe_fn(void *subject);
void journal_write_later(struct journal *journal, const char *event, json_t *fields, uid_t user,
			 describe_fn *describe, void *subject);
/* Lines that found the backlog full. */
uint64_t journal_dropped(const struct journal *journal);

/* A report's verdict and totals, as fields. */
json_t *journal_summary(const struct report *report);
/* A describe_fn that gives the same, and frees the report. */
json_t *journal_take_summary(void *report);
/* How many leaks there are of each kind that was checked. */
json_t *journal_counts(const struct leaks *leaks);

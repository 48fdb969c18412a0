/* Bytes, faults and the times that go with them, in words. */
#pragma once

#include <stdio.h>

#include "view/findings.h"

/* A figure of a report, a process or a span: under its own key, or under that of `counters`. */
const json_t *figure_of(const json_t *row, const char *key);

/* Lines of the totals. Each is empty if it has nothing to say. */
void put_io(FILE *out, const json_t *report);
void put_paging(FILE *out, const json_t *report);

/* Adds the files behind a breach of --max-write or --max-rss, and for the first who wrote most. */
void tell_breach_files(struct finding *finding, const json_t *subject);

/* Known leaks: the file that reports call for, and the entries that a run did not meet. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "view/findings.h"

/* `counts` is an object with the count of each key. Says whether the report lists all its leaks. */
bool known_collect(json_t *counts, const json_t *report);
void view_known_file(FILE *out, const json_t *counts);

bool report_has_leak_check(const json_t *report);
/* A job that failed or was killed may not have come to all its leaks. */
bool report_stopped_short(const json_t *report);

void find_unseen(struct findings *findings, const json_t *report);
/* For one item of a report's `known`. Takes nullptr. */
void view_unseen(FILE *out, const json_t *file);
/* For the totals: "3 of 4 listed occurred". */
void put_known_total(FILE *out, const json_t *report);

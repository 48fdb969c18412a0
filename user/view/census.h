/* Which spans would break their wall-clock window on a slower runner. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "view/destination.h"

#define CENSUS_DEFAULT_SLOWDOWN 10

/* The census is a JSON document, as docs/census.md describes it. */
json_t *census_new(double slowdown);

/* Judges each span of `report` that has a window. `path` only says where it came from. */
int census_add(json_t *census, const json_t *report, const char *path);

/*
 * Adds each of the files, and each *.json below the folders, in `paths`, which ends in nullptr. It
 * refuses a report that `output` (which may be nullptr) would replace.
 */
int census_read(json_t *census, char *const *paths, const struct destination *output);

/* Adds one to the count named `key`. */
void census_count(json_t *census, const char *key);

/* Puts the most fragile first. */
void census_sort(json_t *census);

/* 0, EXIT_CHECK_FAILED, or a negative errno when there was too little to judge by. */
int census_status(const json_t *census);

view_fn view_census;

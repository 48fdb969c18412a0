/* Finding saved reports among the files and folders that a user named. */
#pragma once

#include <jansson.h>

/*
 * `report` lasts only for the call. It is nullptr for a file in a folder that is other JSON. A
 * negative errno ends the walk.
 */
typedef int report_visit_fn(void *context, const json_t *report, const char *path);

/* Visits each of the files, and each *.json below the folders, once. `paths` ends in nullptr. */
int reports_walk(char *const *paths, report_visit_fn *visit, void *context);

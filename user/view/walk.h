/* Finding saved reports among the files and folders that a user named. */
#pragma once

#include <jansson.h>

#include "view/columns.h"

/*
 * `report` lasts only for the call. It is nullptr for a file in a folder that is other JSON. A
 * negative errno ends the walk.
 */
typedef int report_visit_fn(void *context, const json_t *report, const char *path);

/* Visits each of the files, and each *.json below the folders, once. `paths` ends in nullptr. */
int reports_walk(char *const *paths, report_visit_fn *visit, void *context);

/* The same in several steps, over all of which no file is visited twice. */
struct report_walk {
	report_visit_fn *visit;
	void *context;
	struct columns *spans; /* if set, the spans of each report go there, not in its JSON */
	json_t *seen;
};

int report_walk_more(struct report_walk *reader, char *const *paths);

static inline void report_walk_free(struct report_walk *reader)
{
	json_decref(reader->seen);
}

#define auto_walk __attribute__((cleanup(report_walk_free)))

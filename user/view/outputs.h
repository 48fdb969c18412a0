/* Where a report goes: the summary on stderr, the files that were asked for, the CI's own pages. */
#pragma once

#include "config/options.h"
#include "report/report.h"
#include "view/destination.h"

struct outputs;

/*
 * Call it before the workload starts: it refuses a path that cannot be written, and pins each
 * folder so that the workload cannot redirect a report. All its fds are close-on-exec.
 */
int outputs_open(struct outputs **outputs, const struct options *options);

/* Tries every output even after one has failed. A closed stderr is no failure. */
int outputs_write(struct outputs *outputs, const json_t *report);
/* The same for a finished report. Returns its exit status, or the error. */
int outputs_report(struct outputs *outputs, struct report *report);

/* Only the files, for a document with views of its own. */
int outputs_write_files(struct outputs *outputs, view_fn *const views[FORMAT_COUNT],
			const json_t *json);

bool outputs_collide(const struct outputs *outputs, const struct destination *destination);
/* Whether one of the outputs is the existing file at `path`. */
bool outputs_overwrite(const struct outputs *outputs, const char *path);

void outputs_free(struct outputs *outputs);

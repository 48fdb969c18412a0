/* Short phrases about parts of a report. The caller frees those that are not const. */
#pragma once

#include <jansson.h>
#include <stddef.h>

/* A command line or a C++ name, cut to what fits a line or two. */
char *phrase_clipped(const char *text);

/* "ok", "failed with status 2", "over its cpu budget", ... for a report or a span. */
char *phrase_verdict(const json_t *subject);

/* "make (pid 12)", from a row with a comm and a pid. */
char *phrase_process(const json_t *row);

/* The same, or "worker (tid 13 of pid 12)". */
char *phrase_thread(const json_t *row);

/* "ffmpeg in /ci/job-41". */
char *phrase_culprit(const json_t *culprit);

/* The four parts of wall_split, in order. */
struct wall_part {
	const char *key, *label;
};

enum {
	WALL_PARTS = 4
};
extern const struct wall_part wall_parts[WALL_PARTS];

/* The lines of totals, as an object from label to text. What was not measured is left out. */
json_t *phrase_totals(const json_t *report);

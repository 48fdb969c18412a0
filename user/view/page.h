/* The parts of the HTML page. Each writes nothing when the report has nothing for it. */
#pragma once

#include "view/findings.h"
#include "view/views.h"

view_fn page_wall_split, page_timeline, page_causes, page_histogram, page_spans, page_process_tree;

/* The start of a page, up to its title. */
void page_begin(FILE *out);

/* Rows of the timeline, which is `length` nanoseconds long. */
void page_span_lanes(FILE *out, const json_t *report, double length);
void page_finding(FILE *out, const struct finding *finding, bool open);
/* The class that colours a verdict. */
const char *page_tone(const json_t *subject);

/* `open`, then `text` as text, then `close`. */
void page_text(FILE *out, const char *open, const char *text, const char *close);

/* A bar from `start` to `end`, both fractions of its track. */
void page_bar(FILE *out, const char *class, double start, double end);

/* The parts of the HTML page. Each writes nothing when the report has nothing for it. */
#pragma once

#include "view/views.h"

view_fn page_wall_split, page_timeline, page_causes, page_histogram, page_process_tree;

/* `open`, then `text` as text, then `close`. */
void page_text(FILE *out, const char *open, const char *text, const char *close);

/* A bar from `start` to `end`, both fractions of its track. */
void page_bar(FILE *out, const char *class, double start, double end);

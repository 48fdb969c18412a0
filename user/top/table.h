/* A sample as text and as JSON. The caller frees each string, which is safe for a terminal. */
#pragma once

#include "top/focus.h"
#include "top/listing.h"

struct column_style {
	const char *option; /* for --sort */
	const char *label;
	int width;
	int shown_from; /* the narrowest screen that has room for it */
};

extern const struct column_style column_styles[COLUMN_COUNT];

struct table {
	const struct machine *machine;
	const struct choice *choice;
	bool has_fds;
	int width; /* of the screen; 0 for no limit */
};

bool table_has(const struct table *table, enum column column);
char *table_summary(const struct table *table, const struct usage *total);
char *table_heading(const struct table *table);
/* Where a column's label begins in the heading. */
int table_label_at(const struct table *table, enum column column);
char *table_line(const struct table *table, const struct line *line);

json_t *table_json(const struct table *table, const struct usage *total,
		   const struct listing *listing);

/* Who starves the open row, from focus_report(): an array of lines, the first a title. */
json_t *table_explain(const json_t *report);

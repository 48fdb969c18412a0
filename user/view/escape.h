/* Every name reaches a view's output through one of these, which all clean it first. */
#pragma once

#include <stdio.h>

/* One line for a terminal; the newline is added. */
void put_line(FILE *out, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* For XML and HTML, as content or inside a quoted attribute. */
void put_markup(FILE *out, const char *text);
/* The same for whole lines from put_line(). */
void put_markup_lines(FILE *out, const char *text);

/* Inline Markdown, also inside a table cell, but not at the start of a line. */
void put_markdown(FILE *out, const char *text);

/* The message or a property of a GitHub Actions workflow command. */
void put_workflow_message(FILE *out, const char *text);
void put_workflow_property(FILE *out, const char *text);

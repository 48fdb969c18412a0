/* The views of a report. None of them fails, whatever the report holds or lacks. */
#pragma once

#include "base/json.h"

typedef void view_fn(FILE *out, const json_t *report);

view_fn view_text, view_junit, view_html, view_markdown, view_trace;

/* As text, only what is wrong with a span or a report: its breach, hang, leaks and note. */
view_fn view_problems;

/* Workflow commands that annotate, on GitHub Actions, the source lines under `workspace`. */
void view_annotations(FILE *out, const json_t *report, const char *workspace);

/* As text, the table of each soak scenario. */
view_fn view_soak;

/* One frame a line, each after `indent` spaces. */
void view_stack(FILE *out, const json_t *stack, int indent);

/* A view as a string, which the caller frees. */
char *view_render(view_fn *view, const json_t *report);

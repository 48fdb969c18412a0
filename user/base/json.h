/* The one JSON printer, and lists that are too long to be in memory as JSON. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* Returns a new reference. */
typedef json_t *row_fn(const void *context, size_t index);

/*
 * A lazy list stands for an array whose rows are made only while they are used. It keeps a copy of
 * `context`; what that points to must outlive it. Only the functions below understand it.
 */
json_t *lazy_list(size_t count, row_fn *row, const void *context, size_t context_size);

/* For lazy lists and arrays alike. Anything else is empty. */
bool is_list(const json_t *value);
size_t list_size(const json_t *list);
/* A new reference, or nullptr past the end. */
json_t *list_get(const json_t *list, size_t index);

#define list_foreach(list, index, row)                  \
	for (json_auto_t *row = ((index) = 0, nullptr); \
	     json_decref(row), (row = list_get(list, index)); (index)++)

/* With one row a line, so that grep and diff work on it. Both print only ASCII. */
void json_print(FILE *out, const json_t *value);
/* On one line, with no spaces and no newline. */
void json_print_compact(FILE *out, const json_t *value);

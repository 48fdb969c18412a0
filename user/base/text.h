/* Names and paths are bytes that the workload chose. This is where they become text. */
#pragma once

#include <jansson.h>
#include <stddef.h>

/*
 * Valid UTF-8 in which each byte of a control character, a bidirectional override or a malformed
 * sequence reads \xNN, as does the first of a CI runner's command, such as "##[". Cleaning twice
 * changes nothing. The caller frees the result.
 */
char *text_clean(const char *bytes, size_t length);

/* A cleaned JSON string from at most `size` bytes that may lack a terminator; null for nullptr. */
json_t *json_text_sized(const char *bytes, size_t size);
json_t *json_text(const char *bytes);

/* A cleaned copy for a record to own; nullptr for nullptr. */
const char *text_copy(const char *bytes);
void text_free(const char *text);

/* "/a/b" for "/a/build/..//b/", without looking at any folder. The caller frees it. */
char *tidy_path(const char *path);

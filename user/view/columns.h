/*
 * Chosen fields of each row in a long JSON list. jansson would build every value of every row,
 * which for many reports takes seconds, so this has yajl pass over the rest.
 */
#pragma once

#include <stdint.h>

#include "base/intern.h"

constexpr size_t COLUMNS_MAX = 32;

struct cell {
	double number;	  /* 1 for true; NAN if the field is missing or neither of those */
	const char *text; /* cleaned; null unless it is a string */
};

struct columns {
	const char *paths[COLUMNS_MAX]; /* "key" or "key.key"; null for one that stays empty */
	size_t count;
	VEC(struct cell) cells; /* `count` for each row */
	struct string_pool texts;
};

/*
 * Adds the rows of the list whose '[' has just been read. The stream is left after its ']', or, if
 * the result is false, where the JSON is damaged.
 */
bool columns_read(struct columns *columns, FILE *in);
void columns_free(struct columns *columns);

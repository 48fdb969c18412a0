/*
 * JSON with one row a line, so that grep and diff work on a report. jansson's own dump is either
 * all one line or one value a line, and takes twice as long over the frames of many leaks.
 */
#include <stdbool.h>
#include <string.h>

#include "base/memory.h"
#include "view/views.h"

#define ONE_LINE (-1)

static void put_by_library(FILE *out, const json_t *value)
{
	auto_free char *text =
		json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));

	/* DEL is the one control character that JSON lets through. */
	for (const char *at = text ? text : "null"; *at; at++)
		if (*at == '\x7f')
			fputs_unlocked("\\u007F", out);
		else
			putc_unlocked(*at, out);
}

static bool put_plain_string(FILE *out, const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (text[i] < ' ' || text[i] > '~' || text[i] == '"' || text[i] == '\\')
			return false;
	putc_unlocked('"', out);
	fwrite_unlocked(text, 1, length, out);
	putc_unlocked('"', out);
	return true;
}

static void put_key(FILE *out, const char *key)
{
	if (!put_plain_string(out, key, strlen(key))) {
		json_auto_t *string = json_string_nocheck(key);

		put_by_library(out, string);
	}
	putc_unlocked(':', out);
	putc_unlocked(' ', out);
}

static void put_natural(FILE *out, json_int_t value)
{
	char digits[24];
	size_t count = 0;

	do
		digits[count++] = (char)('0' + value % 10);
	while (value /= 10);
	while (count)
		putc_unlocked(digits[--count], out);
}

static void put_separator(FILE *out, bool first, int depth)
{
	if (!first)
		putc_unlocked(',', out);
	if (depth != ONE_LINE)
		fprintf(out, "\n%*s", 2 * depth, "");
	else if (!first)
		putc_unlocked(' ', out);
}

static void put_value(FILE *out, const json_t *value, int depth);

static void put_array(FILE *out, const json_t *array, int depth)
{
	bool rows = depth != ONE_LINE && json_is_object(json_array_get(array, 0));
	const json_t *item;
	size_t i;

	putc_unlocked('[', out);
	json_array_foreach(array, i, item) {
		put_separator(out, !i, rows ? depth + 1 : ONE_LINE);
		put_value(out, item, ONE_LINE);
	}
	put_separator(out, true, rows ? depth : ONE_LINE);
	putc_unlocked(']', out);
}

static void put_object(FILE *out, const json_t *object, int depth)
{
	int inner = depth == ONE_LINE || depth > 3 ? ONE_LINE : depth + 1;
	const json_t *member;
	const char *key;
	bool first = true;

	putc_unlocked('{', out);
	json_object_foreach((json_t *)object, key, member) {
		put_separator(out, first, inner);
		put_key(out, key);
		put_value(out, member, inner);
		first = false;
	}
	put_separator(out, true, first || inner == ONE_LINE ? ONE_LINE : depth);
	putc_unlocked('}', out);
}

static void put_value(FILE *out, const json_t *value, int depth)
{
	if (json_is_object(value))
		put_object(out, value, depth);
	else if (json_is_array(value))
		put_array(out, value, depth);
	else if (!value || json_is_null(value))
		fputs_unlocked("null", out);
	else if (json_is_integer(value) && json_integer_value(value) >= 0)
		put_natural(out, json_integer_value(value));
	else if (!json_is_string(value) ||
		 !put_plain_string(out, json_string_value(value), json_string_length(value)))
		put_by_library(out, value);
}

void view_json(FILE *out, const json_t *report)
{
	put_value(out, report, 0);
	fputc('\n', out);
}

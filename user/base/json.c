/* jansson's own dump knows no lazy list, and is either all one line or one value a line. */
#include "base/json.h"

#include <string.h>

#include "base/memory.h"

/* In place of a depth. */
#define ONE_LINE (-1)
#define COMPACT (-2)

/* jansson has no type for foreign data, so this is a string. No other begins with a NUL. */
struct lazy {
	char nul;
	size_t count;
	row_fn *row;
	char context[];
};

json_t *lazy_list(size_t count, row_fn *row, const void *context, size_t context_size)
{
	auto_free struct lazy *lazy = must(calloc(1, sizeof(*lazy) + context_size));

	lazy->count = count;
	lazy->row = row;
	memcpy(lazy->context, context, context_size);
	return json_stringn_nocheck((const char *)lazy, sizeof(*lazy) + context_size);
}

static const struct lazy *as_lazy(const json_t *value)
{
	const char *bytes = json_string_value(value);

	return json_string_length(value) && !*bytes ? (const void *)bytes : nullptr;
}

bool is_list(const json_t *value)
{
	return json_is_array(value) || as_lazy(value);
}

size_t list_size(const json_t *list)
{
	const struct lazy *lazy = as_lazy(list);

	return lazy ? lazy->count : json_array_size(list);
}

json_t *list_get(const json_t *list, size_t index)
{
	const struct lazy *lazy = as_lazy(list);

	if (lazy && index < lazy->count)
		return lazy->row(lazy->context, index);
	return json_incref(json_array_get(list, index));
}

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

static void put_string(FILE *out, const char *text)
{
	size_t length = 0;

	while (text[length] >= ' ' && text[length] <= '~' && text[length] != '"' &&
	       text[length] != '\\')
		length++;
	if (text[length]) {
		json_auto_t *string = json_string_nocheck(text);

		put_by_library(out, string);
		return;
	}
	putc_unlocked('"', out);
	fwrite_unlocked(text, 1, length, out);
	putc_unlocked('"', out);
}

/* fprintf() would double the time that a long report takes. */
static void put_natural(FILE *out, json_int_t value)
{
	if (value >= 10)
		put_natural(out, value / 10);
	putc_unlocked((int)('0' + value % 10), out);
}

static void put_separator(FILE *out, bool first, int depth)
{
	if (!first)
		putc_unlocked(',', out);
	if (depth >= 0)
		fprintf(out, "\n%*s", 2 * depth, "");
	else if (!first && depth == ONE_LINE)
		putc_unlocked(' ', out);
}

static void put_value(FILE *out, const json_t *value, int depth);

static void put_list(FILE *out, const json_t *list, int depth)
{
	int flat = depth < 0 ? depth : ONE_LINE, inner = flat;
	size_t i;

	putc_unlocked('[', out);
	list_foreach(list, i, row) {
		if (!i && depth >= 0 && json_is_object(row))
			inner = depth + 1;
		put_separator(out, !i, inner);
		put_value(out, row, flat);
	}
	put_separator(out, true, inner < 0 ? flat : depth);
	putc_unlocked(']', out);
}

static void put_object(FILE *out, const json_t *object, int depth)
{
	int inner = depth < 0 ? depth : depth > 3 ? ONE_LINE : depth + 1;
	const json_t *member;
	const char *key;
	bool first = true;

	putc_unlocked('{', out);
	json_object_foreach((json_t *)object, key, member) {
		put_separator(out, first, inner);
		put_string(out, key);
		fputs_unlocked(inner == COMPACT ? ":" : ": ", out);
		put_value(out, member, inner);
		first = false;
	}
	put_separator(out, true, first || inner < 0 ? ONE_LINE : depth);
	putc_unlocked('}', out);
}

static void put_value(FILE *out, const json_t *value, int depth)
{
	if (json_is_object(value))
		put_object(out, value, depth);
	else if (json_is_integer(value) && json_integer_value(value) >= 0)
		put_natural(out, json_integer_value(value));
	else if (is_list(value))
		put_list(out, value, depth);
	else if (json_is_string(value))
		put_string(out, json_string_value(value));
	else if (!value || json_is_null(value))
		fputs_unlocked("null", out);
	else
		put_by_library(out, value);
}

void json_print(FILE *out, const json_t *value)
{
	put_value(out, value, 0);
	fputc('\n', out);
}

void json_print_compact(FILE *out, const json_t *value)
{
	put_value(out, value, COMPACT);
}

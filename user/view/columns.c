#include "view/columns.h"

#include <math.h>
#include <string.h>
#include <yajl/yajl_parse.h>

constexpr size_t BLOCK_BYTES = 64 * 1024;

enum depth {
	IN_LIST = 1,
	IN_ROW,
	IN_FIELD
};

struct scan {
	struct columns *columns;
	size_t first_lengths[COLUMNS_MAX]; /* of each path's first key */
	size_t lengths[COLUMNS_MAX];
	size_t depth;
	uint32_t in_field; /* the columns whose first key is that of the row's current field */
	struct cell *next; /* where the next value goes, or null */
};

static struct cell *cell_of(const struct scan *scan, size_t column)
{
	const struct columns *columns = scan->columns;

	return &columns->cells.items[columns->cells.count - columns->count + column];
}

static void match_first_key(struct scan *scan, const unsigned char *key, size_t length)
{
	scan->in_field = 0;
	for (size_t i = 0; i < scan->columns->count; i++) {
		const char *path = scan->columns->paths[i];

		if (scan->first_lengths[i] != length || !path || memcmp(path, key, length) != 0)
			continue;
		if (path[length])
			scan->in_field |= 1U << i;
		else
			scan->next = cell_of(scan, i);
	}
}

static void match_second_key(struct scan *scan, const unsigned char *key, size_t length)
{
	for (uint32_t left = scan->in_field; left; left &= left - 1) {
		size_t i = __builtin_ctz(left);
		size_t from = scan->first_lengths[i] + 1;

		if (from + length == scan->lengths[i] &&
		    !memcmp(scan->columns->paths[i] + from, key, length))
			scan->next = cell_of(scan, i);
	}
}

static int on_key(void *context, const unsigned char *key, size_t length)
{
	struct scan *scan = context;

	scan->next = nullptr;
	if (scan->depth == IN_ROW)
		match_first_key(scan, key, length);
	else if (scan->depth == IN_FIELD)
		match_second_key(scan, key, length);
	return true;
}

static int on_number(void *context, const char *digits, size_t length)
{
	struct scan *scan = context;
	char text[32] = "";

	if (scan->next && length < sizeof(text))
		scan->next->number = strtod(memcpy(text, digits, length), nullptr);
	return true;
}

static int on_boolean(void *context, int value)
{
	struct scan *scan = context;

	if (scan->next && value)
		scan->next->number = 1;
	return true;
}

static int on_string(void *context, const unsigned char *bytes, size_t length)
{
	struct scan *scan = context;

	if (scan->next) {
		auto_free char *text = must(strndup((const char *)bytes, length));

		scan->next->text = string_pool_add(&scan->columns->texts, text);
	}
	return true;
}

static int on_open(void *context)
{
	struct scan *scan = context;

	scan->next = nullptr;
	if (++scan->depth == IN_ROW) {
		scan->in_field = 0;
		for (size_t i = 0; i < scan->columns->count; i++)
			vec_push(&scan->columns->cells)->number = NAN;
	}
	return true;
}

/* Stops the parser at the end of the list. */
static int on_close(void *context)
{
	struct scan *scan = context;

	scan->next = nullptr;
	return --scan->depth >= IN_LIST;
}

bool columns_read(struct columns *columns, FILE *in)
{
	static const yajl_callbacks callbacks = {
		.yajl_boolean = on_boolean,
		.yajl_number = on_number,
		.yajl_string = on_string,
		.yajl_start_map = on_open,
		.yajl_map_key = on_key,
		.yajl_end_map = on_close,
		.yajl_start_array = on_open,
		.yajl_end_array = on_close,
	};
	struct scan scan = { .columns = columns };
	auto_free unsigned char *block = must(malloc(BLOCK_BYTES));
	yajl_handle parser = must(yajl_alloc(&callbacks, nullptr, &scan));
	size_t size = 0;

	for (size_t i = 0; i < columns->count; i++) {
		scan.first_lengths[i] = strcspn(columns->paths[i] ?: "", ".");
		scan.lengths[i] = strlen(columns->paths[i] ?: "");
	}

	yajl_status status = yajl_parse(parser, (const unsigned char *)"[", 1);

	while (status == yajl_status_ok && (size = fread(block, 1, BLOCK_BYTES, in)))
		status = yajl_parse(parser, block, size);
	if (size) {
		size_t unread =
			size - yajl_get_bytes_consumed(parser) + (status == yajl_status_error);

		fseeko(in, -(off_t)unread, SEEK_CUR);
	}
	yajl_free(parser);
	return status == yajl_status_client_canceled;
}

void columns_free(struct columns *columns)
{
	vec_free(&columns->cells);
	string_pool_free(&columns->texts);
}

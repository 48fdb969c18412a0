#include "base/memory.h"

#include <stdarg.h>
#include <string.h>

char *format_string(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		abort();
	va_end(args);
	return text;
}

void *vec_grow(void *items, size_t count, size_t *room, size_t item_size)
{
	if (count == *room) {
		*room = *room ? 2 * *room : 8;
		items = must(reallocarray(items, *room, item_size));
	}
	memset((char *)items + count * item_size, 0, item_size);
	return items;
}

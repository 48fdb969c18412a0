#include "base/memory.h"

#include <stdio_ext.h>
#include <string.h>

#include "base/error.h"

void out_of_memory(void)
{
	static const char message[] = "bursar: out of memory\n";

	(void)!write(STDERR_FILENO, message, sizeof(message) - 1);
	_exit(EXIT_OWN_ERROR);
}

char *format_list(const char *format, va_list args)
{
	va_list again;

	va_copy(again, args);

	size_t size = (size_t)vsnprintf(nullptr, 0, format, args) + 1;
	char *text = must(size ? malloc(size) : nullptr);

	vsnprintf(text, size, format, again);
	va_end(again);
	return text;
}

char *format_string(const char *format, ...)
{
	va_list args;

	va_start(args, format);

	char *text = format_list(format, args);

	va_end(args);
	return text;
}

struct text_stream {
	char **text;
	size_t length;
	char buffer[1000];
};

static ssize_t append_text(void *cookie, const char *bytes, size_t size)
{
	struct text_stream *stream = cookie;

	*stream->text = must(realloc(*stream->text, stream->length + size + 1));
	*(char *)mempcpy(*stream->text + stream->length, bytes, size) = '\0';
	stream->length += size;
	return (ssize_t)size;
}

static int close_text(void *stream)
{
	append_text(stream, "", 0);
	free(stream);
	return 0;
}

FILE *open_text(char **text)
{
	struct text_stream *stream = must(calloc(1, sizeof(*stream)));
	FILE *out = must(fopencookie(
		stream, "w", (cookie_io_functions_t){ .write = append_text, .close = close_text }));

	stream->text = text;
	*text = nullptr;
	setvbuf(out, stream->buffer, _IOFBF, sizeof(stream->buffer));
	__fsetlocking(out, FSETLOCKING_BYCALLER);
	return out;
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

#include "base/wire.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORD_BYTES "abcdefghijklmnopqrstuvwxyz0123456789-_"

static bool is_word(const char *text)
{
	return *text && !text[strspn(text, WORD_BYTES)];
}

static int hex_digit(char digit)
{
	char lower = (char)(digit | 0x20);

	if (digit >= '0' && digit <= '9')
		return digit - '0';
	return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

static const char *decode(char *value)
{
	char *out = value;

	for (const char *in = value; *in; in++) {
		if (*in != '%') {
			*out++ = *in;
			continue;
		}

		int high = hex_digit(in[1]);
		int low = high < 0 ? -1 : hex_digit(in[2]);

		if (low < 0)
			return "a % must be followed by two hex digits";
		if (!high && !low)
			return "a value cannot hold a NUL";
		*out++ = (char)(high << 4 | low);
		in += 2;
	}
	*out = '\0';
	return nullptr;
}

const char *wire_parse(char *line, size_t length, struct wire_message *message)
{
	char *rest, *word;

	if (memchr(line, '\0', length))
		return "a line cannot hold a NUL";
	if (length && line[length - 1] == '\r')
		length--;
	line[length] = '\0';

	message->count = 0;
	message->verb = strtok_r(line, " ", &rest);
	if (!message->verb || !is_word(message->verb))
		return "a line starts with a verb in lower case";
	while ((word = strtok_r(nullptr, " ", &rest))) {
		char *value = strchr(word, '=');

		if (value)
			*value++ = '\0';
		if (!is_word(word))
			return "a key is made of lower-case letters, digits, - and _";
		if (message->count == WIRE_FIELDS_MAX)
			return "too many fields";

		const char *fault = value ? decode(value) : nullptr;

		if (fault)
			return fault;
		message->fields[message->count++] = (struct wire_field){ word, value };
	}
	return nullptr;
}

const char *wire_get(const struct wire_message *message, const char *key)
{
	const char *value = nullptr;

	wire_foreach(field, message)
		if (!strcmp(field->key, key))
			value = field->value ? field->value : "";
	return value;
}

int wire_integer(const char *text, int64_t *number)
{
	char *end;

	if (!text || !strspn(text + (*text == '-'), "0123456789"))
		return -EINVAL;
	errno = 0;
	*number = strtoll(text, &end, 10);
	return errno || *end ? -EINVAL : 0;
}

/* Where `more` bytes and the closing newline fit, or nullptr. */
static char *reserve(struct wire_line *line, size_t more)
{
	size_t need = line->length + more + 2;

	if (!line->failed && need > line->room) {
		size_t room = need + line->room + 256;
		char *text = realloc(line->text, room);

		if (text) {
			line->text = text;
			line->room = room;
		}
		line->failed = !text;
	}
	return line->failed ? nullptr : line->text + (line->length ? line->length - 1 : 0);
}

static void close_line(struct wire_line *line, char *end)
{
	line->length = stpcpy(end, "\n") - line->text;
}

struct wire_line wire_start(const char *verb)
{
	struct wire_line line = {};
	char *out = reserve(&line, strlen(verb));

	if (out)
		close_line(&line, stpcpy(out, verb));
	return line;
}

void wire_add(struct wire_line *line, const char *key, const char *value)
{
	char *out = reserve(line, 2 + strlen(key) + (value ? 3 * strlen(value) : 0));

	if (!out)
		return;
	*out++ = ' ';
	out = stpcpy(out, key);
	if (value)
		*out++ = '=';
	for (const unsigned char *in = (const unsigned char *)value; in && *in; in++) {
		if (*in > ' ' && *in < 0x7f && *in != '%') {
			*out++ = (char)*in;
			continue;
		}
		*out++ = '%';
		*out++ = "0123456789ABCDEF"[*in >> 4];
		*out++ = "0123456789ABCDEF"[*in & 15];
	}
	close_line(line, out);
}

void wire_add_integer(struct wire_line *line, const char *key, int64_t number)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRId64, number);
	wire_add(line, key, text);
}

void wire_free(struct wire_line *line)
{
	free(line->text);
	*line = (struct wire_line){};
}

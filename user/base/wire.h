/*
 * The socket protocol's framing: one line a message, `VERB key=value ...`, values percent-encoded.
 * It is compiled into libbursar too, so it uses libc alone, never aborts and sets no failure().
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define WIRE_REQUEST_MAX (64U << 10)
#define WIRE_REPLY_MAX (64U << 20)
#define WIRE_FIELDS_MAX 256

struct wire_field {
	const char *key;
	const char *value; /* nullptr for a bare key */
};

struct wire_message {
	const char *verb;
	size_t count;
	struct wire_field fields[WIRE_FIELDS_MAX];
};

#define wire_foreach(field, message)                             \
	for (const struct wire_field *field = (message)->fields; \
	     field < (message)->fields + (message)->count; field++)

/*
 * Decodes a line in place; `message` points into it. line[length], where the newline was, becomes
 * a NUL. Returns nullptr, or a static sentence that says what is wrong.
 */
const char *wire_parse(char *line, size_t length, struct wire_message *message);

/* The last value of `key`: "" for a bare key, nullptr for none. */
const char *wire_get(const struct wire_message *message, const char *key);

/* Reads a whole decimal integer. -EINVAL for anything else, nullptr included. */
int wire_integer(const char *text, int64_t *number);

/* A line being built, always ending in its newline. Running out of memory sets `failed`. */
struct wire_line {
	char *text;
	size_t length, room;
	bool failed;
};

struct wire_line wire_start(const char *verb);
/* A nullptr value makes a bare key. */
void wire_add(struct wire_line *line, const char *key, const char *value);
void wire_add_integer(struct wire_line *line, const char *key, int64_t number);
void wire_free(struct wire_line *line);

#define auto_wire __attribute__((cleanup(wire_free)))

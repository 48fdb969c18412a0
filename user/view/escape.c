#include "view/escape.h"

#include <stdarg.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

void put_line(FILE *out, const char *format, ...)
{
	auto_free char *line = NULL;
	va_list args;

	va_start(args, format);
	if (vasprintf(&line, format, args) < 0)
		abort();
	va_end(args);

	auto_free char *clean = text_clean(line, strlen(line));

	fprintf(out, "%s\n", clean);
}

/* Writes each of the `special` characters through `spelling`, a format that takes its code. */
static void put_escaped(FILE *out, const char *text, const char *special, const char *spelling)
{
	auto_free char *clean = text_clean(text, strlen(text));

	for (const char *at = clean; *at;) {
		size_t plain = strcspn(at, special);

		fwrite(at, 1, plain, out);
		at += plain;
		if (*at)
			fprintf(out, spelling, *at++);
	}
}

void put_markup(FILE *out, const char *text)
{
	put_escaped(out, text, "<>&\"'", "&#%d;");
}

/*
 * A code span, because GitHub makes links of addresses, @names and #numbers in any other text,
 * however it is escaped. Nothing escapes the two characters that end a span or a table cell in
 * every place, so they are spelled as control characters are.
 */
void put_markdown(FILE *out, const char *text)
{
	fputs(*text ? "`" : "` ", out);
	put_escaped(out, text, "`|", "\\x%02x");
	fputc('`', out);
}

void put_workflow_message(FILE *out, const char *text)
{
	put_escaped(out, text, "%", "%%%02X");
}

void put_workflow_property(FILE *out, const char *text)
{
	put_escaped(out, text, "%:,", "%%%02X");
}

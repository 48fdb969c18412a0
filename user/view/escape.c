#include "view/escape.h"

#include <ctype.h>
#include <stdarg.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

void put_line(FILE *out, const char *format, ...)
{
	auto_free char *line = nullptr;
	va_list args;

	va_start(args, format);
	line = format_list(format, args);
	va_end(args);

	auto_free char *clean = text_clean(line, strlen(line));
	char *start = clean;

	/* GitHub takes "::" for a command at the start of a line, after any of Unicode's spaces. */
	while (*start == ' ' || *start & 0x80)
		start++;
	if (!strncmp(start, "::", 2))
		fprintf(out, "%.*s\\x3a%s\n", (int)(start - clean), clean, start + 1);
	else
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

void put_markup_lines(FILE *out, const char *text)
{
	while (*text) {
		auto_free char *line = must(strndup(text, strcspn(text, "\n")));

		put_markup(out, line);
		fputc('\n', out);
		text += strlen(line);
		text += *text == '\n';
	}
}

static bool means_nothing_in_markdown(const char *text)
{
	for (const char *at = text; *at; at++) {
		bool in_word = at > text && isalnum(at[-1] & 0x7f) && isalnum(at[1] & 0x7f);

		if (!(*at > 0 && isalnum(*at)) && !strchr(" ,.;()%/+-='", *at) &&
		    !(*at == ':' && (at[1] == ' ' || !at[1])) && !(*at == '_' && in_word))
			return false;
	}
	return !strcasestr(text, "www.");
}

/*
 * Anything doubtful goes in a code span, because GitHub makes links of addresses, @names and
 * #numbers in other text however it is escaped. Nothing escapes the two characters that end a span
 * or a table cell in every place, so they are spelled as control characters are.
 */
void put_markdown(FILE *out, const char *text)
{
	const char *quote = means_nothing_in_markdown(text) ? "" : "`";

	fputs(quote, out);
	put_escaped(out, text, "`|", "\\x%02x");
	fputs(quote, out);
}

void put_workflow_message(FILE *out, const char *text)
{
	put_escaped(out, text, "%", "%%%02X");
}

void put_workflow_property(FILE *out, const char *text)
{
	put_escaped(out, text, "%:,", "%%%02X");
}

#include "config/policy.h"

#include <ctype.h>
#include <fcntl.h>
#include <ini.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/memory.h"

#define SECTION_MAX 49 /* inih cuts longer names short without a word */
#define KEY_MAX 24
#define BOM "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

struct reading {
	const char *rest;
	int line, section_line, entries, error;
	policy_handler *handler;
	void *context;
};

static size_t length_without_comment(const char *line, size_t length)
{
	size_t kept = 0;

	for (size_t i = 0; i < length; i++) {
		if (strchr("#;", line[i]) && (!i || isblank((unsigned char)line[i - 1])))
			break;
		if (!isblank((unsigned char)line[i]))
			kept = i + 1;
	}
	return kept;
}

/*
 * Feeds inih, which would split a long line in two, join an indented one to the key above it,
 * drop what follows a section's name, and not tell its handler the line.
 */
static char *next_line(char *buffer, int room, void *stream)
{
	struct reading *reading = stream;

	if (reading->error || !*reading->rest)
		return nullptr;

	const char *line = reading->rest + strspn(reading->rest, " \t");
	const char *end = line + strcspn(line, "\r\n");
	int length = (int)length_without_comment(line, end - line);

	reading->rest = end + (!strncmp(end, "\r\n", 2) ? 2 : *end != '\0');
	reading->line++;
	if (length > room - 3)
		reading->error = fail(E2BIG, "the line is longer than %d bytes", room - 3);
	else if (*line == '[' && memchr(line, ']', length) != line + length - 1)
		reading->error = fail(EINVAL, "a section's line must end at its first ']'");
	else if (*line == '[' && length - 2 > SECTION_MAX)
		reading->error = fail(E2BIG, "a section's name is over %d bytes", SECTION_MAX);
	if (*line == '[')
		reading->section_line = reading->line;
	snprintf(buffer, room, "%.*s", length, line);
	return reading->error ? nullptr : buffer;
}

static char *without_quotes(const char *value)
{
	size_t length = strlen(value);
	bool quoted = length >= 2 && strchr("'\"", *value) &&
		      strchr(value + 1, *value) == value + length - 1;

	return must(quoted ? strndup(value + 1, length - 2) : strdup(value));
}

static char *without_blanks(const char *name)
{
	name += strspn(name, " \t");
	return must(strndup(name, length_without_comment(name, strlen(name))));
}

static int on_entry(void *user, const char *section, const char *name, const char *value)
{
	struct reading *reading = user;
	auto_free char *key = must(strdup(name + strspn(name, "-")));
	auto_free char *plain = without_quotes(value);
	auto_free char *heading = without_blanks(section);
	const struct policy_entry entry = { heading, key, plain, reading->line,
					    reading->section_line };

	for (char *at = key; *at; at++)
		*at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
	/* The file may be a link to one that only root can read, so messages quote no odd key. */
	if (!*key || strlen(key) > KEY_MAX || key[strspn(key, "abcdefghijklmnopqrstuvwxyz-")])
		reading->error = fail(EINVAL, "a key is one word, as in 'max-fds = 100'");
	else
		reading->error = reading->handler(reading->context, &entry);
	reading->entries++;
	return !reading->error;
}

/* Text copied from a web page has them, and a rule would silently not end at one. */
static void replace_no_break_spaces(char *text)
{
	char *out = text;

	for (const char *in = text; *in;) {
		bool found = !strncmp(in, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE));

		*out++ = (char)(found ? ' ' : *in);
		in += found ? strlen(NO_BREAK_SPACE) : 1;
	}
	*out = '\0';
}

int text_file_load(const char *what, const char *path, char **text)
{
	struct stat status;

	/* Merely opening a device can have effects, and a FIFO would hang. */
	if (stat(path, &status))
		return fail_errno("cannot read %s %s", what, path);
	if (!S_ISREG(status.st_mode))
		return fail(EINVAL, "%s %s is not a regular file", what, path);

	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	auto_free char *bytes = must(malloc(POLICY_SIZE_MAX + 1));
	ssize_t length = fd < 0 ? -1 : read(fd, bytes, POLICY_SIZE_MAX + 1);

	if (length < 0)
		return fail_errno("cannot read %s %s", what, path);
	if (length > POLICY_SIZE_MAX)
		return fail(EFBIG, "%s %s is larger than 1 MiB", what, path);
	if (memchr(bytes, '\0', length))
		return fail(EINVAL, "%s has NUL bytes, as UTF-16 does; save it as UTF-8", path);
	bytes[length] = '\0';
	replace_no_break_spaces(bytes);
	*text = take(bytes);
	return 0;
}

int policy_read(const char *path, policy_handler *handler, void *context)
{
	struct reading reading = { .handler = handler, .context = context };
	auto_free char *text = nullptr;
	int error = text_file_load("the policy file", path, &text);

	if (!text)
		return error;
	reading.rest = text + (strncmp(text, BOM, strlen(BOM)) ? 0 : strlen(BOM));

	int line = ini_parse_stream(next_line, &reading, on_entry, &reading);

	if (line && (!reading.error || line < reading.line))
		return fail(EINVAL, "%s:%d: expected 'key = value', a [section] or a # comment",
			    path, line);
	if (reading.error)
		return fail(-reading.error, "%s:%d: %s", path, reading.line, failure());
	return reading.entries;
}

#include "base/text.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

#include "base/memory.h"

static bool is_printable(uint32_t code)
{
	if (code < 0x20 || (code >= 0x7f && code <= 0x9f))
		return false;
	if ((code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069))
		return false;
	/* Surrogates are not UTF-8, and XML refuses the two non-characters. */
	return (code < 0xd800 || code > 0xdfff) && code != 0xfffe && code != 0xffff &&
	       code <= 0x10ffff;
}

/* The length of the printable character at `at`, or 0. mbrtowc() would depend on the locale. */
static size_t printable_length(const unsigned char *at, size_t left)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };

	if (*at < 0x80)
		return is_printable(*at);

	size_t length = *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : 2;
	uint32_t code = *at & (0x7f >> length);

	if (*at < 0xc0 || *at > 0xf4 || length > left)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (at[i] & 0x3f);
	}
	return code >= least[length] && is_printable(code) ? length : 0;
}

/*
 * What a CI runner obeys anywhere in a line: GitHub's and Azure's ##[, ##vso[ and ##teamcity[, and
 * GitLab's and Travis's section markers.
 */
static bool is_ci_command(const unsigned char *at, size_t left)
{
	static const char *const markers[] = { "section_start:", "section_end:", "travis_fold:",
					       "travis_time:" };
	size_t end = 2;

	if (left > 2 && at[0] == '#' && at[1] == '#') {
		while (end < left - 1 && isalpha(at[end]))
			end++;
		return at[end] == '[';
	}
	for (size_t i = 0; (*at == 's' || *at == 't') && i < ARRAY_SIZE(markers); i++)
		if (left >= strlen(markers[i]) && !memcmp(at, markers[i], strlen(markers[i])))
			return true;
	return false;
}

char *text_clean(const char *bytes, size_t length)
{
	const unsigned char *at = (const unsigned char *)bytes, *end = at + length;
	char *text = must(malloc(4 * length + 1)), *out = text;

	while (at < end) {
		size_t run = is_ci_command(at, end - at) ? 0 : printable_length(at, end - at);

		if (run) {
			out = mempcpy(out, at, run);
			at += run;
		} else {
			out += snprintf(out, 5, "\\x%02x", *at++);
		}
	}
	*out = '\0';
	return text;
}

json_t *json_text_sized(const char *bytes, size_t size)
{
	if (!bytes)
		return json_null();

	auto_free char *text = text_clean(bytes, strnlen(bytes, size));

	return json_string_nocheck(text);
}

json_t *json_text(const char *bytes)
{
	return json_text_sized(bytes, bytes ? strlen(bytes) : 0);
}

const char *text_copy(const char *bytes)
{
	auto_free char *text = bytes ? text_clean(bytes, strlen(bytes)) : nullptr;

	return text ? must(strdup(text)) : nullptr;
}

void text_free(const char *text)
{
	free((char *)text);
}

char *tidy_path(const char *path)
{
	auto_free char *names = must(strdup(path));
	char *tidy = must(calloc(1, strlen(path) + 2)), *end = tidy, *rest = nullptr;

	for (char *name = strtok_r(names, "/", &rest); name; name = strtok_r(nullptr, "/", &rest)) {
		if (!strcmp(name, "..")) {
			end = strrchr(tidy, '/') ?: tidy;
			*end = '\0';
		} else if (strcmp(name, ".")) {
			end = stpcpy(stpcpy(end, "/"), name);
		}
	}
	return tidy;
}

/* Shared by the tests of the views. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#undef fail

#include "base/error.h"
#include "base/memory.h"
#include "view/fields.h"
#include "view/views.h"

#define assert_has(text, part)                                        \
	do {                                                          \
		if (!strstr(text, part))                              \
			print_error("no '%s' in:\n%s\n", part, text); \
		assert_non_null(strstr(text, part));                  \
	} while (0)

/* JSON with ' for ", which C would need escaped. */
static inline json_t *parse(const char *source)
{
	auto_free char *text = must(strdup(source));

	for (char *quote = text; (quote = strchr(quote, '\''));)
		*quote = '"';
	return must(json_loads(text, 0, nullptr));
}

/* A report with something in every field. */
static inline json_t *full_report(void)
{
	return must(json_load_file("tests/data/report.json", 0, nullptr));
}

static inline size_t occurrences(const char *text, const char *part)
{
	size_t count = 0, length = strlen(part);

	for (; *text; text++)
		count += *text == *part && !strncmp(text, part, length);
	return count;
}

/* `count` leaked fds, from `places` lines of source in turn. */
static inline json_t *leaky_report(int count, int places)
{
	json_t *report = parse("{'schema': 1, 'verdict': 'leak', 'leaks': {'fds': []}}");

	for (int i = 0; i < count; i++)
		json_array_append_new(field(field(report, "leaks"), "fds"),
				      json_pack("{s:i, s:s, s:i, s:s, s:[{s:s, s:s, s:i, s:i}]}",
						"pid", 7, "comm", "app", "fd", i + 3, "kind",
						"pipe", "stack", "function", "make", "file",
						"/src/a.c", "line", 1 + i % places, "offset", i));
	return report;
}

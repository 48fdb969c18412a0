/*
 * Reading a report that may have been edited by hand: a field that is missing, null or of another
 * type reads as nothing. Figures are doubles, so that no sum of them overflows. `spans` and
 * the lists of leaks may be lazy, so they are read with list_foreach().
 */
#pragma once

#include <string.h>

#include "base/json.h"

#define REPORT_SCHEMA 1

static inline json_t *field(const json_t *object, const char *key)
{
	return json_object_get(object, key);
}

static inline bool has_number(const json_t *object, const char *key)
{
	return json_is_number(field(object, key));
}

static inline double as_number(const json_t *value)
{
	double figure = json_number_value(value);

	return figure < 0 ? 0 : figure > 0x1p63 ? 0x1p63 : figure;
}

static inline double number(const json_t *object, const char *key)
{
	return as_number(field(object, key));
}

static inline const char *text_or(const json_t *object, const char *key, const char *otherwise)
{
	const char *text = json_string_value(field(object, key));

	return text && *text ? text : otherwise;
}

static inline bool text_is(const json_t *object, const char *key, const char *expected)
{
	return !strcmp(text_or(object, key, ""), expected);
}

static inline double share(double part, double whole)
{
	return whole <= 0 ? 0 : part > whole ? 1 : part / whole;
}

/* A span has no exit status, and a run may have its verdict from its spans. */
static inline bool is_warning(const json_t *subject)
{
	return text_is(subject, "verdict", "leak") &&
	       (has_number(subject, "exit_status")
			? number(subject, "exit_status") == 0
			: json_is_true(field(field(subject, "leaks"), "warned")));
}

/* Under --enforce report a breach is recorded, but must not fail the job. So is a warning. */
static inline bool is_only_recorded(const json_t *subject)
{
	return is_warning(subject) || (text_is(subject, "verdict", "over_budget") &&
				       text_is(field(subject, "budget"), "enforce", "report") &&
				       number(subject, "exit_status") == 0);
}

/* Nothing is known against it but that it never ended. */
static inline bool span_unfinished(const json_t *span)
{
	return json_is_true(field(span, "unfinished")) && text_is(span, "verdict", "incomplete");
}

static inline bool span_skipped(const json_t *span)
{
	return json_is_true(field(span, "skipped")) && text_is(span, "verdict", "ok");
}

static inline bool span_failed(const json_t *span)
{
	return !text_is(span, "verdict", "ok");
}

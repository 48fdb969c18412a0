/* What is compared and ranked: one row for each figure of a report. */
#pragma once

#include <jansson.h>

#include "base/units.h"

enum subject_kind {
	SUBJECT_TEST,
	SUBJECT_COMMAND,
	SUBJECT_TOTAL,
	SUBJECT_KINDS
};

enum measure_unit {
	IN_NANOSECONDS,
	IN_BYTES,
	IN_ITEMS
};

enum measure_trait {
	MEASURE_PACED = 1 << 0,	   /* it stretches on a slower runner */
	MEASURE_PEAK = 1 << 1,	   /* the parts do not add up to the whole */
	MEASURE_ADVISORY = 1 << 2, /* it depends on the runner, so by default it fails nothing */
	MEASURE_OPTIONAL = 1 << 3, /* some spans or kernels never have it */
};

struct compared_measure {
	const char *name, *label;
	enum measure_unit unit;
	unsigned traits;
	/* An increase counts only from this amount on, and from this part of the base. */
	double least_amount, least_part;
	const char *paths[SUBJECT_KINDS]; /* "key" or "key.key"; null where there is none */
};

constexpr size_t MEASURE_COUNT = 16;
constexpr size_t MEASURE_CPU = 0;

extern const struct compared_measure measures[];

/* Null if there is none of that name. */
const struct compared_measure *measure_named(const char *name);
struct quantity measure_say(const struct compared_measure *measure, double amount);
/* The number at one of the paths, or NAN. */
double number_at(const json_t *object, const char *path);
/* "test", "command" or "total". */
const char *subject_kind_name(enum subject_kind kind);

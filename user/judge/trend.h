/* Telling steady growth from a step, a cache that fills, or noise. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define TREND_SAMPLES_MIN 9

enum trend {
	TREND_FLAT,    /* within the tolerance, or its own swings */
	TREND_STEP,    /* beyond it only by one jump */
	TREND_SETTLED, /* grew, and stopped */
	TREND_SLOWING, /* still grows, ever more slowly */
	TREND_STEADY,  /* a leak */
	TREND_UNSURE,  /* a longer run would tell */
};

/*
 * Judges at least TREND_SAMPLES_MIN samples, about evenly spaced from the baseline on. With
 * `must_decide` it is never unsure.
 */
enum trend trend_of(const int64_t *samples, size_t count, int64_t tolerance, bool must_decide);

const char *trend_name(enum trend trend);

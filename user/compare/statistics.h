/* Statistics that know nothing of reports. */
#pragma once

#include <stddef.h>

/* These two sort what they are given, which must not be empty. */
double median(double *values, size_t count);

struct weighted {
	double value, weight;
};

double weighted_median(struct weighted *items, size_t count);

/* Unbiased; needs two values. */
double sample_variance(const double *values, size_t count);

/* The t that Student's distribution exceeds with the probability `tail`, which is below 1/2. */
double student_quantile(unsigned freedom, double tail);

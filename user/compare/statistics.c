#include "compare/statistics.h"

#include <math.h>

#include "base/memory.h"

static int ascending(const void *a, const void *b)
{
	return ORDER(*(const double *)a, *(const double *)b);
}

double median(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), ascending);
	return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

double weighted_median(struct weighted *items, size_t count)
{
	double half = 0;
	size_t i = 0;

	static_assert(offsetof(struct weighted, value) == 0);
	qsort(items, count, sizeof(*items), ascending);
	for (size_t each = 0; each < count; each++)
		half += items[each].weight / 2;
	while (i + 1 < count && (half -= items[i].weight) > 0)
		i++;
	return items[i].value;
}

double sample_variance(const double *values, size_t count)
{
	double mean = 0, squares = 0;

	/* Welford's way, in which equal values give exactly zero. */
	for (size_t i = 0; i < count; i++) {
		double step = values[i] - mean;

		mean += step / (double)(i + 1);
		squares += step * (values[i] - mean);
	}
	return squares / (double)(count - 1);
}

/* For whole degrees of freedom the distribution is a finite series in atan(t / sqrt(freedom)). */
static double student_tail(unsigned freedom, double angle)
{
	double cosine = cos(angle), term = freedom % 2 ? cosine : 1, sum = 0;

	for (unsigned power = freedom % 2; power + 2 <= freedom; power += 2) {
		sum += term;
		term *= cosine * cosine * (power + 1) / (power + 2);
	}
	return (1 - (freedom % 2 ? M_2_PI * (angle + sin(angle) * sum) : sin(angle) * sum)) / 2;
}

double student_quantile(unsigned freedom, double tail)
{
	double low = 0, high = M_PI_2;

	for (int step = 0; step < 40; step++) {
		double middle = (low + high) / 2;

		*(student_tail(freedom, middle) > tail ? &low : &high) = middle;
	}
	return sqrt(freedom) * tan(low);
}

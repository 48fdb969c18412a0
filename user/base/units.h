/* Durations, sizes and counts, as people write and read them. */
#pragma once

#include <stdint.h>

/* The largest duration (146 years) or size. Two of them add up without overflowing an int64_t. */
#define QUANTITY_MAX (INT64_MAX / 2)

/* Each accepts zero, and refuses junk, signs and overflow with the cause and an example. */

/* "300ms", "1.5s", "2m", "1h30m", or bare seconds. */
int parse_duration(const char *text, uint64_t *ns);
/* "512K", "1.5G", "2GiB", or bare bytes. Every unit is a power of 1024. */
int parse_size(const char *text, uint64_t *bytes);
/* Decimal digits, for a number of at most `most`. */
int parse_count(const char *text, uint64_t most, uint64_t *count);
/* "2", "1.5" or "10x", at most a million. */
int parse_factor(const char *text, double *factor);

/* Returned by value, so that `format_size(n).text` can be an argument of printf(). */
struct quantity {
	char text[32];
};

/* Rounded for reading: "870 ns", "12.3 ms", "1.50 s", "2m05s", "1h30m". */
struct quantity format_duration(uint64_t ns);
/* Rounded for reading: "512 B", "12 KiB", "1.5 GiB". */
struct quantity format_size(uint64_t bytes);
/* "1,234,567" */
struct quantity format_count(uint64_t count);

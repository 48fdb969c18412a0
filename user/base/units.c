#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"

#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define FACTOR_ONE 1000000000ULL
#define FACTOR_MAX 1000000
#define BLANKS " \t"
#define DIGITS "0123456789"

struct unit {
	const char *names; /* separated by spaces */
	uint64_t worth;
};

struct measure {
	const char *noun, *examples;
	uint64_t bare; /* what a number without a unit is worth */
	bool compound; /* several terms add up, largest unit first */
	struct unit units[8];
};

static const struct measure duration = {
	"duration",
	"300ms, 1.5s, 2m or 1h30m",
	SECOND,
	true,
	{ { "ns", 1 },
	  { "us \u00b5s \u03bcs", MICROSECOND },
	  { "ms", MILLISECOND },
	  { "s sec secs second seconds", SECOND },
	  { "m min mins minute minutes", MINUTE },
	  { "h hr hour hours", HOUR },
	  { "d day days", 24 * HOUR } },
};

static const struct measure size = {
	"size",
	"512K, 1.5G or 2GiB",
	1,
	false,
	{ { "b", 1 },
	  { "k kb ki kib", 1ULL << 10 },
	  { "m mb mi mib", 1ULL << 20 },
	  { "g gb gi gib", 1ULL << 30 },
	  { "t tb ti tib", 1ULL << 40 } },
};

static const struct measure ratio = {
	"factor", "2 or 1.5", FACTOR_ONE, false, { { "x", FACTOR_ONE } },
};

static uint64_t unit_worth(const struct measure *measure, const char *word, size_t length)
{
	for (const struct unit *unit = measure->units; unit->names; unit++)
		for (const char *name = unit->names; *name; name += strspn(name, " ")) {
			size_t name_length = strcspn(name, " ");

			if (name_length == length && !strncasecmp(name, word, length))
				return unit->worth;
			name += name_length;
		}
	return 0;
}

/* The length of the "12", "1.5" or ".5" at `at`, or 0. */
static size_t number_length(const char *at)
{
	size_t whole = strspn(at, DIGITS);

	if (at[whole] == '.' && isdigit((unsigned char)at[whole + 1]))
		return whole + 1 + strspn(at + whole + 1, DIGITS);
	return whole;
}

/*
 * The number times `worth`, rounded to the nearest, or more than QUANTITY_MAX. In integers:
 * strtod() is inexact, and takes "nan", "1e3" and "0x10".
 */
static unsigned __int128 number_value(const char *at, size_t length, uint64_t worth)
{
	unsigned __int128 whole = 0, fraction = 0, divisor = 1;
	const char *end = at + length;

	for (; at < end && *at != '.'; at++)
		if (whole <= QUANTITY_MAX)
			whole = whole * 10 + (*at - '0');
	for (at++; at < end && divisor < UINT64_MAX; at++, divisor *= 10)
		fraction = fraction * 10 + (*at - '0');
	return whole * worth + (fraction * worth + divisor / 2) / divisor;
}

/* Returns what is wrong with the text, or nullptr. */
static const char *add_terms(const struct measure *measure, const char *at, uint64_t *total)
{
	uint64_t previous = 0;

	*total = 0;
	at += strspn(at, BLANKS);
	if (!*at || *at == '-')
		return *at ? "it is negative" : "it is empty";
	while (*at) {
		size_t digits = number_length(at);
		const char *word = at + digits + strspn(at + digits, BLANKS);
		size_t letters = strcspn(word, BLANKS DIGITS ".,");
		uint64_t worth = letters ? unit_worth(measure, word, letters) : measure->bare;

		if (word[letters] == ',')
			return "it has a comma";
		if (!digits || (previous && !measure->compound))
			return previous ? "something follows it"
					: "it does not start with a number";
		if (!worth)
			return "its unit is unknown";
		if (!letters && (previous || *word))
			return "a unit is missing";
		if (previous && worth >= previous)
			return "its units do not go from large to small";

		unsigned __int128 sum = *total + number_value(at, digits, worth);

		if (sum > QUANTITY_MAX)
			return "it is too large";
		*total = (uint64_t)sum;
		previous = worth;
		at = word + letters + strspn(word + letters, BLANKS);
	}
	return nullptr;
}

static int parse_measure(const struct measure *measure, const char *text, uint64_t *value)
{
	uint64_t total;
	const char *fault = add_terms(measure, text, &total);

	if (fault)
		return fail(EINVAL, "'%.80s' is not a %s: %s; write one like %s", text,
			    measure->noun, fault, measure->examples);
	*value = total;
	return 0;
}

int parse_duration(const char *text, uint64_t *ns)
{
	return parse_measure(&duration, text, ns);
}

int parse_size(const char *text, uint64_t *bytes)
{
	return parse_measure(&size, text, bytes);
}

int parse_count(const char *text, uint64_t most, uint64_t *count)
{
	const char *at = text + strspn(text, BLANKS);
	size_t digits = strspn(at, DIGITS);

	if (!digits || at[digits + strspn(at + digits, BLANKS)])
		return fail(EINVAL, "'%.80s' is not a count: %s; write one like 100", text,
			    *at == '-' ? "it is negative" : "it takes digits only");

	unsigned __int128 value = number_value(at, digits, 1);

	if (most > QUANTITY_MAX)
		most = QUANTITY_MAX;
	if (value > most)
		return fail(EINVAL, "'%.80s' is too large: the most is %" PRIu64, text, most);
	*count = (uint64_t)value;
	return 0;
}

int parse_factor(const char *text, double *factor)
{
	uint64_t fixed;
	int error = parse_measure(&ratio, text, &fixed);

	if (error)
		return error;
	if (fixed > FACTOR_MAX * FACTOR_ONE)
		return fail(EINVAL, "'%.80s' is too large: the most is %d", text, FACTOR_MAX);
	*factor = (double)fixed / FACTOR_ONE;
	return 0;
}

static struct quantity three_digits(double value, const char *unit)
{
	struct quantity out;
	int decimals = (value < 9.995) + (value < 99.95);

	snprintf(out.text, sizeof(out.text), "%.*f %s", decimals, value, unit);
	return out;
}

struct quantity format_duration(uint64_t ns)
{
	uint64_t seconds = ns / SECOND + (ns % SECOND >= SECOND / 2);
	uint64_t minutes = (seconds + 30) / 60;
	struct quantity out;

	/* Each bound is where rounding would reach the next unit. */
	if (ns < MICROSECOND)
		snprintf(out.text, sizeof(out.text), "%" PRIu64 " %s", ns, ns ? "ns" : "s");
	else if (ns < MILLISECOND - MICROSECOND / 2)
		out = three_digits((double)ns / MICROSECOND, "us");
	else if (ns < SECOND - MILLISECOND / 2)
		out = three_digits((double)ns / MILLISECOND, "ms");
	else if (ns < MINUTE - 50 * MILLISECOND)
		out = three_digits((double)ns / SECOND, "s");
	else if (seconds < 3600)
		snprintf(out.text, sizeof(out.text), "%" PRIu64 "m%02" PRIu64 "s", seconds / 60,
			 seconds % 60);
	else
		snprintf(out.text, sizeof(out.text), "%" PRIu64 "h%02" PRIu64 "m", minutes / 60,
			 minutes % 60);
	return out;
}

struct quantity format_size(uint64_t bytes)
{
	static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	double value = (double)bytes;
	struct quantity out;
	size_t unit = 0;

	for (; value >= 1023.5; unit++)
		value /= 1024;

	int decimals = value < 99.95 && bytes % (1ULL << 10 * unit);

	snprintf(out.text, sizeof(out.text), "%.*f %s", decimals, value, names[unit]);
	return out;
}

struct quantity format_count(uint64_t count)
{
	struct quantity out = {};
	char digits[24], *at = out.text;
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*at++ = ',';
		*at++ = digits[i];
	}
	return out;
}

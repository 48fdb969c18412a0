/* The input is a duration, a size, a count or a factor. */
#include "base/units.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *text = input_text(data, size);
	uint64_t value, again;
	double factor;

	if (!parse_duration(text, &value))
		assert(value <= QUANTITY_MAX && *format_duration(value).text);
	if (!parse_size(text, &value))
		assert(value <= QUANTITY_MAX && *format_size(value).text);
	if (!parse_count(text, UINT64_MAX, &value))
		assert(value == strtoull(text, nullptr, 10) && !parse_size(text, &again) &&
		       again == value);
	if (!parse_factor(text, &factor))
		assert(factor >= 0 && factor <= 1e6);
	return 0;
}

#include "runtimes/python_objects.h"

#include <sys/param.h>

#include "symbols/python.h"

#define ENTRIES_MAX 65536
#define DICT_KEYS 32
#define DICT_VALUES 40 /* where the keys are shared with other instances */
#define INT_DIGITS 24
#define DIGIT_BITS 30
#define TYPE_DICT_OFFSET 288
#define MANAGED_DICT 24 /* below the object */

char *python_str(const struct python_heap *heap, uint64_t object)
{
	uint64_t state = target_number(heap->target, object + PYTHON_STR_STATE, 1);
	uint64_t width = PYTHON_STR_WIDTH(state);
	uint64_t data = state & PYTHON_STR_ASCII ? heap->ascii_size : heap->compact_size;
	uint8_t bytes[PYTHON_TEXT_BYTES];
	size_t size = MIN(target_word(heap->target, object + PYTHON_SIZE) * width, sizeof(bytes));

	if (!(state & PYTHON_STR_COMPACT) || !target_read(heap->target, object + data, bytes, size))
		return nullptr;
	return python_text((struct bytes){ bytes, size }, width);
}

static bool is_key(const struct python_heap *heap, uint64_t key, const char *name, uint64_t number)
{
	if (!name) {
		uint64_t digits = target_word(heap->target, key + INT_DIGITS);

		return ((uint32_t)digits | digits >> 32 << DIGIT_BITS) == number;
	}
	if (target_word(heap->target, key + PYTHON_SIZE) != strlen(name))
		return false;

	auto_free char *text = python_str(heap, key);

	return text && !strcmp(text, name);
}

struct entries {
	uint64_t first_key, stride, count; /* each key is followed by its value */
};

/* They follow the hash table, and begin with a hash unless all keys are known to be strs. */
static struct entries entries_of(const struct python_heap *heap, uint64_t keys)
{
	const struct target *target = heap->target;

	if (heap->minor == 10) {
		uint64_t slots = target_word(target, keys + 8);
		uint64_t table = slots * (slots <= UINT8_MAX ? 1 : slots <= UINT16_MAX ? 2 : 4);

		return (struct entries){ keys + 40 + table + 8, 24,
					 target_word(target, keys + 32) };
	}

	uint64_t table = 1ULL << target_number(target, keys + 9, 1) % 64;
	uint64_t hash = target_number(target, keys + 10, 1) ? 0 : 8;

	return (struct entries){ keys + 32 + table + hash, 16 + hash,
				 target_word(target, keys + 24) };
}

static uint64_t look_up(const struct python_heap *heap, uint64_t keys, uint64_t values,
			const char *name, uint64_t number)
{
	struct entries entries = entries_of(heap, keys);
	uint64_t first_value = values + (heap->minor >= 13 ? 8 : 0);

	for (uint64_t i = 0; i < MIN(entries.count, ENTRIES_MAX); i++) {
		uint64_t entry = entries.first_key + i * entries.stride;
		uint64_t key = target_word(heap->target, entry);

		if (key && is_key(heap, key, name, number))
			return target_word(heap->target, values ? first_value + 8 * i : entry + 8);
	}
	return 0;
}

uint64_t python_item(const struct python_heap *heap, uint64_t dict, const char *name,
		     uint64_t number)
{
	if (!dict || target_word(heap->target, dict + PYTHON_TYPE) != heap->dict_type)
		return 0;
	return look_up(heap, target_word(heap->target, dict + DICT_KEYS),
		       target_word(heap->target, dict + DICT_VALUES), name, number);
}

/* From 3.11 an instance has no dict until one is asked for, only values for its type's keys. */
uint64_t python_attribute(const struct python_heap *heap, uint64_t object, const char *name)
{
	const struct target *target = heap->target;
	uint64_t type = target_word(target, object + PYTHON_TYPE);
	uint64_t dict = target_word(
		target, heap->minor == 10 ? object + target_word(target, type + TYPE_DICT_OFFSET)
					  : object - MANAGED_DICT);

	if (heap->minor == 10 || (dict && dict % 2 == 0))
		return python_item(heap, dict, name, 0);

	uint64_t cached_keys = heap->minor == 11 ? 872 : heap->minor < 15 ? 880 : 888;
	uint64_t values = heap->minor == 11 ? target_word(target, object - MANAGED_DICT - 8)
			  : heap->minor == 12
				  ? dict + 1
				  : object + target_word(target, type + PYTHON_BASIC_SIZE);

	return values ? look_up(heap, target_word(target, type + cached_keys), values, name, 0) : 0;
}

/* As much of CPython's objects as leads to a thread's name. Each gives 0 or nullptr if it fails. */
#pragma once

#include "runtimes/target.h"

struct python_heap {
	const struct target *target;
	uint32_t minor;
	uint64_t ascii_size, compact_size; /* of the header of a str */
	uint64_t dict_type;
};

char *python_str(const struct python_heap *heap, uint64_t object);
/* The value in a dict for the str `name`; without a name, for the int `number`. */
uint64_t python_item(const struct python_heap *heap, uint64_t dict, const char *name,
		     uint64_t number);
/* Of an instance of a class that was written in Python. */
uint64_t python_attribute(const struct python_heap *heap, uint64_t object, const char *name);

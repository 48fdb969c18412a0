#pragma once

#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"

/* The input up to its first NUL. */
static inline char *input_text(const uint8_t *data, size_t size)
{
	return must(strndup(size ? (const char *)data : "", size));
}

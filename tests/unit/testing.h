/* cmocka, and what it needs included first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

/* cmocka and base/error.h both have a fail(). */
#undef fail
#include "base/error.h"
#include "base/memory.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_that(condition, ...)                \
	do {                                       \
		if (!(condition)) {                \
			print_error(__VA_ARGS__);  \
			_fail(__FILE__, __LINE__); \
		}                                  \
	} while (0)

/* The call fails, and its message has this part. */
#define assert_refused(call, part)                                                          \
	do {                                                                                \
		assert_that((call) < 0, "accepted; expected '%s'\n", part);                 \
		assert_that(strstr(failure(), part), "'%s' lacks '%s'\n", failure(), part); \
	} while (0)

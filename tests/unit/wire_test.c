#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/wire.h"

static void any_bytes_survive_a_round_trip(void **state)
{
	unsigned seed = 1;

	(void)state;
	for (int round = 0; round < 2000; round++) {
		auto_wire struct wire_line line = wire_start("verb");
		struct wire_message message;
		char values[4][40] = {};

		for (int i = 0; i < 4; i++) {
			for (int n = rand_r(&seed) % 40; n--;)
				values[i][n] = (char)(1 + rand_r(&seed) % 255);
			wire_add(&line, "key", values[i]);
		}
		assert_ptr_equal(strchr(line.text, '\n'), line.text + line.length - 1);
		assert_null(wire_parse(line.text, line.length - 1, &message));
		assert_int_equal(message.count, 4);
		for (int i = 0; i < 4; i++)
			assert_string_equal(message.fields[i].value, values[i]);
	}
}

static void typed_lines_are_read(void **state)
{
	char line[] = "begin  name=a%20b=c retries cpu=1s cpu=2s \r\n";
	struct wire_message message;

	(void)state;
	assert_null(wire_parse(line, strlen(line) - 1, &message));
	assert_string_equal(message.verb, "begin");
	assert_string_equal(wire_get(&message, "name"), "a b=c");
	assert_string_equal(wire_get(&message, "cpu"), "2s");
	assert_string_equal(wire_get(&message, "retries"), "");
	assert_null(message.fields[1].value);
	assert_null(wire_get(&message, "wall"));
}

static void malformed_lines_are_refused(void **state)
{
	const char *lines[] = { "",	 " ",	   "BEGIN",   "a =1",	"a K=1",
				"a k=%", "a k=%4", "a k=%zz", "a k=%00" };
	auto_wire struct wire_line crowded = wire_start("a");
	struct wire_message message;
	char with_nul[] = "a k=\0b";

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
		auto_free char *line = strdup(lines[i]);

		assert_non_null(wire_parse(line, strlen(line), &message));
	}
	assert_non_null(wire_parse(with_nul, sizeof(with_nul) - 1, &message));
	for (int i = 0; i <= WIRE_FIELDS_MAX; i++)
		wire_add(&crowded, "k", nullptr);
	assert_non_null(wire_parse(crowded.text, crowded.length - 1, &message));
}

static void integers_are_whole(void **state)
{
	const char *bad[] = { nullptr, "", "-", " 1", "+1", "1x", "1.5", "9223372036854775808" };
	int64_t number;

	(void)state;
	assert_int_equal(wire_integer("-42", &number), 0);
	assert_int_equal(number, -42);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_true(wire_integer(bad[i], &number) < 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_bytes_survive_a_round_trip),
		cmocka_unit_test(typed_lines_are_read),
		cmocka_unit_test(malformed_lines_are_refused),
		cmocka_unit_test(integers_are_whole),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}

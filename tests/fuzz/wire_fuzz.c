/* The input is a line from a client. What parses must mean the same once it is written again. */
#include "base/wire.h"
#include "config/options.h"
#include "fuzz.h"
#include "judge/gauges.h"

static void write_again(const struct wire_message *message)
{
	auto_wire struct wire_line line = wire_start(message->verb);
	struct wire_message again;

	wire_foreach(field, message)
		wire_add(&line, field->key, field->value);
	if (wire_parse(line.text, line.length - 1, &again))
		abort();
	assert(!strcmp(again.verb, message->verb) && again.count == message->count);
	for (size_t i = 0; i < again.count; i++) {
		const struct wire_field *one = &message->fields[i], *other = &again.fields[i];

		assert(!strcmp(one->key, other->key) && !one->value == !other->value);
		assert(!strcmp(one->value ?: "", other->value ?: ""));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *line = memcpy(must(malloc(size + 1)), data, size);
	struct wire_message message;
	struct gauges gauges = {};
	struct options options;

	if (wire_parse(line, size, &message))
		return 0;
	write_again(&message);
	gauges_read(&gauges, &message);
	options_init(&options, FOR_SPAN);
	wire_foreach(field, &message)
		options_set_untrusted(&options, FOR_SPAN, field->key, field->value);
	options_finish(&options, FOR_SPAN);
	options_free(&options);
	return 0;
}

/* The input is a rule, a newline, and a text that stands for every name of a leak. */
#include "judge/rules.h"
#include "fuzz.h"
#include "symbols/stack.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *text = input_text(data, size);
	char *rest = text;
	const char *rule = strsep(&rest, "\n");
	char *name = rest ?: "";
	struct frame frame = { name, .module = name };
	struct stack stack = { .named = true, .frames = { &frame, 1, 1 } };
	struct resource resource = {
		.number = 3, .type = name, .comm = name, .exe = name, .path = name, .stack = &stack
	};
	struct rules rules = {};

	if (rules_add(&rules, rule))
		assert(!rules.list.count);
	for_each_kind(kind) {
		resource.kind = kind;

		const char *matched = rules_match(&rules, &resource)
					      ?: rules_match_process(&rules, name, name, name);

		assert(!matched || !strcmp(matched, rule));
	}
	rules_free(&rules);
	return 0;
}

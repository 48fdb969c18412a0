/* The input is a rule, a newline, and a text that stands for every name of a leak. */
#include "judge/rules.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *text = input_text(data, size);
	char *rest = text;
	const char *rule = strsep(&rest, "\n");
	json_auto_t *name = json_string_nocheck(rest ?: "");
	json_auto_t *item = json_pack("{si sO sO sO sO sO s[{sO sO}]}", "fd", 3, "kind", name,
				      "path", name, "exe", name, "comm", name, "args", name,
				      "stack", "function", name, "module", name);
	struct rules rules = { 0 };

	if (rules_add(&rules, rule))
		assert(!rules.list.count);
	for (unsigned kind = 1; kind & LEAK_ALL; kind <<= 1) {
		const char *matched = rules_match(&rules, kind, item);

		assert(!matched || !strcmp(matched, rule));
	}
	rules_free(&rules);
	return 0;
}

/* The input is a file of known leaks, and then the names of a leak, which its own entry must pass.
 */
#include "base/text.h"
#include "fuzz.h"
#include "judge/known.h"
#include "symbols/stack.h"

static void check_rewritten(const struct known *known)
{
	auto_free char *text = nullptr;
	FILE *out = open_text(&text);
	struct known *again;

	vec_foreach(entry, &known->entries) {
		auto_free char *line = known_line(entry->key, entry->count);

		fprintf(out, "%s\n", line);
	}
	fclose(out);
	/* Escapes can make a line too long. */
	if (known_parse("file", text, &again)) {
		assert(strstr(failure(), "longer"));
		return;
	}
	assert(again->entries.count == known->entries.count);
	known_put(again);
}

static void check_leak(const char *name, uint8_t choice, struct known *other)
{
	struct resource leak = { .kind = choice % RESOURCE_KINDS,
				 .type = choice & 4 ? "socket" : "file",
				 .comm = name,
				 .script = name,
				 .exe = choice & 8 ? name : "/server",
				 .path = name,
				 .stack = stack_new(1) };
	struct leak_groups groups = {};
	struct known *own;

	if (choice & 16)
		*vec_push(&leak.stack->frames) = (struct frame){ .function = must(strdup(name)),
								 .file = must(strdup(name)),
								 .line = choice & 32 };
	leak_groups_add(&groups, &leak);

	auto_free char *line = known_line(groups.list.items->key, 1);

	if (known_parse("file", line, &own))
		abort();

	auto_free struct standing *standing = known_judge(own, &groups);

	assert(standing->is == STANDING_KNOWN);
	if (other)
		free(known_judge(other, &groups));
	known_put(own);
	leak_groups_free(&groups);
	stack_put(leak.stack);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *text = input_text(data, size);
	const char *last = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
	auto_free char *name = text_clean(last, strlen(last));
	struct known *known = nullptr;

	if (known_parse("file", text, &known))
		assert(!strncmp(failure(), "file:", 5));
	else
		check_rewritten(known);
	check_leak(name, (uint8_t)size, known);
	known_put(known);
	return 0;
}

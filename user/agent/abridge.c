#include "agent/abridge.h"

#include "base/memory.h"

static size_t halve(json_t *list)
{
	size_t size = json_array_size(list);

	for (size_t left = size; left > size / 2; left--)
		json_array_remove(list, left - 1);
	return size - size / 2;
}

static json_t *longest_list(json_t *report)
{
	json_t *longest = json_object_get(report, "spans"), *list;
	const char *kind;

	json_object_foreach(json_object_get(report, "leaks"), kind, list)
		if (json_array_size(list) > json_array_size(longest))
			longest = list;
	return longest;
}

char *report_abridged(json_t *report, size_t most)
{
	json_t *note = NULL;
	size_t dropped = 0;

	while (json_dumpb(report, NULL, 0, JSON_COMPACT) > most &&
	       json_array_size(longest_list(report))) {
		dropped += halve(longest_list(report));

		auto_free char *text = format_string(
			"%zu leaks and spans were judged but are not listed: the agent sends only "
			"so much",
			dropped);

		if (note)
			json_string_set(note, text);
		else
			json_array_append_new(json_object_get(report, "unmeasured"),
					      note = json_string(text));
	}
	return must(json_dumps(report, JSON_COMPACT));
}

#include "config/excuse.h"

#include "judge/builtin.h"
#include "base/glob.h"

bool leaks_judged_in(const struct options *options, const char *exe)
{
	vec_foreach(pattern, &options->leaks_in.list)
		if (exe && glob_file(*pattern, exe))
			return true;
	return !options->leaks_in.list.count;
}

/* A process is also the leak of the one that started it. What has no known owner stays. */
static bool is_judged(const struct options *options, enum leak_kind kind, const json_t *item)
{
	const char *exe = json_string_value(json_object_get(item, "exe"));
	const char *parent =
		kind == LEAK_PROCS ? json_string_value(json_object_get(item, "parent_exe")) : NULL;

	return (!exe && !parent) || leaks_judged_in(options, exe) ||
	       leaks_judged_in(options, parent);
}

static void load_builtin(struct rules *rules)
{
	for (const struct builtin_rule *row = builtin_rules; row->rule; row++)
		if (rules_add_for(rules, row->rule, RULE_FOR_LEAKS))
			abort();
}

size_t leaks_excuse(json_t *leaks, const struct options *options)
{
	json_int_t excused = json_integer_value(json_object_get(leaks, "excused"));
	size_t remaining = json_array_size(json_object_get(leaks, "gauges"));
	struct rules builtin = { 0 };

	for (unsigned kind = 1; kind & LEAK_ALL; kind <<= 1) {
		json_t *list = json_object_get(leaks, leak_kind_name(kind)), *item;
		size_t index, kept = 0;

		if (json_array_size(list) && !builtin.list.count)
			load_builtin(&builtin);
		json_array_foreach(list, index, item)
			if (is_judged(options, kind, item) &&
			    !rules_match(&options->ignore, kind, item) &&
			    !rules_match(&builtin, kind, item))
				json_array_set(list, kept++, item);
		/* From the end: removing in place would move the rest each time. */
		for (; json_array_size(list) > kept; excused++)
			json_array_remove(list, json_array_size(list) - 1);
		remaining += kept;
	}
	rules_free(&builtin);
	json_object_set_new(leaks, "excused", json_integer(excused));
	return remaining;
}

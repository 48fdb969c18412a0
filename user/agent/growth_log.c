#include "agent/growth_log.h"

#include <string.h>

#include "agent/journal.h"
#include "report/json.h"
#include "view/groups.h"

#define GROUPS_LOGGED 10

const char *growth_kind_name(size_t kind)
{
	return kind < HELD_KINDS ? resource_classes[kind].plural
				 : tally_classes[kind - HELD_KINDS].name;
}

/* A steady leak would fill the log, so each line needs a quarter more than the last. */
bool growth_is_news(struct growth_log *log, const struct leaks *leaks)
{
	bool news = false;

	log->tallied = leaks->checks_gauges;
	memset(log->grown, 0, sizeof(log->grown));
	for (enum resource_kind kind = 0; kind < HELD_KINDS; kind++)
		log->grown[kind] = leaks->found[kind];
	vec_foreach(gauge, &leaks->gauges)
		log->grown[HELD_KINDS + (tally_named(gauge->name) - tally_classes)] =
			gauge->value - gauge->baseline;
	for (size_t kind = 0; kind < GROWTH_KINDS; kind++) {
		news |= log->grown[kind] > log->logged[kind] + log->logged[kind] / 4;
		log->logged[kind] = log->grown[kind] ? log->logged[kind] : 0;
	}
	if (news)
		memcpy(log->logged, log->grown, sizeof(log->logged));
	return news;
}

/* One entry stands for all that were made at the same place. */
static json_t *largest_groups(const json_t *entries)
{
	auto_groups struct groups groups = group_rows(
		entries, (const char *const[]){ "kind", "exe", "state", nullptr }, nullptr);
	json_t *list = json_array();

	for (size_t i = 0; i < groups.list.count && i < GROUPS_LOGGED; i++) {
		const struct group *group = &groups.list.items[i];
		json_t *entry = json_pack("{sI}", "count", (json_int_t)group->rows.count);

		json_object_update(entry, (json_t *)group->rows.items[0]);
		json_array_append_new(list, entry);
	}
	return list;
}

json_t *growth_describe(void *leaks)
{
	json_auto_t *stacks = json_object();
	json_auto_t *lists = leaks_json(leaks, (struct listing){ SIZE_MAX, stacks });
	json_t *groups = json_object(), *counts = journal_counts(leaks);

	for (enum resource_kind kind = 0; kind < HELD_KINDS; kind++) {
		const char *name = resource_classes[kind].plural;

		json_object_set_new(groups, name, largest_groups(json_object_get(lists, name)));
	}
	leaks_put(leaks);
	return json_pack("{so so sO?}", "counts", counts, "leaks", groups, "gauges",
			 json_object_get(lists, "gauges"));
}

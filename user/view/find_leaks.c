/* Leaks, one finding for each stack that made some, the largest first. */
#include <string.h>

#include "judge/resource.h"
#include "judge/tallies.h"
#include "view/commands.h"
#include "view/fields.h"
#include "view/figures.h"
#include "view/findings.h"
#include "view/groups.h"
#include "view/phrases.h"

static char *describe(enum resource_kind kind, const json_t *leak)
{
	const struct resource_class *class = &resource_classes[kind];
	const char *key = class->number_key ?: "pid";
	auto_free char *command = phrase_command(leak, "?");
	const char *name = class->fields & HAS_PATH
				   ? text_or(leak, "path", text_or(leak, "kind", "?"))
			   : kind == RESOURCE_PROC ? command
						   : text_or(leak, "comm", "?");

	if (kind == RESOURCE_SHM)
		return number(leak, key) > 0
			       ? format_string("%s, %s", name, say_size(number(leak, key)).text)
			       : must(strdup(name));
	if (kind == RESOURCE_MAP)
		return format_string("%s of %s", say_size(number(leak, key)).text,
				     text_or(leak, "path", "anonymous memory"));
	return format_string("%s %.0f: %s", class->number_key ? class->singular : key,
			     number(leak, key), name);
}

/* The field with the executable that leaked it. */
static const char *owner_key(enum resource_kind kind)
{
	return resource_classes[kind].left_by_parent ? "parent_exe" : "exe";
}

static char *phrase_owner(enum resource_kind kind, const struct group *group)
{
	const json_t *first = group->rows.items[0];
	const char *exe = text_or(first, owner_key(kind), nullptr);

	/* The pid and comm of a leaked process are its own, not those of whoever left it. */
	if (resource_classes[kind].left_by_parent)
		return exe ? format_string(" by %s", basename(exe)) : must(strdup(""));

	const char *name = exe ? basename(exe) : text_or(first, "comm", "a process");
	const char *comm = text_or(first, "comm", name);

	if (group->several_pids)
		return format_string(" by %s (several processes)", name);
	if (text_or(first, "script", nullptr)) {
		auto_free char *command = phrase_command(first, name);

		return kind == RESOURCE_THREAD
			       ? format_string(" by %s %s (pid %.0f)", name,
					       text_or(first, "script", ""), number(first, "pid"))
			       : format_string(" by %s (pid %.0f)", command, number(first, "pid"));
	}
	/* A script, or a program that is run through a link, is known by another name. */
	if (kind != RESOURCE_THREAD && strncmp(name, comm, strlen(comm)) != 0)
		return format_string(" by %s (%s, pid %.0f)", comm, name, number(first, "pid"));
	return format_string(" by %s (pid %.0f)", name, number(first, "pid"));
}

static void tell_group(struct findings *findings, enum resource_kind kind,
		       const struct group *group)
{
	const json_t *first = group->rows.items[0], *stack = field(first, "stack");
	const char *sort = text_or(first, resource_classes[kind].type_key ?: "", nullptr);
	auto_free char *label = sort ? format_string(" (%s)", sort) : must(strdup(""));
	auto_free char *owner = phrase_owner(kind, group);
	struct finding *finding = findings_add(
		findings, TOPIC_LEAK,
		format_string("%s%s leaked%s%s",
			      say_many(group->weight, resource_classes[kind].noun).text, label,
			      owner, json_array_size(stack) ? "" : ", origin unknown"));
	/* "and 1 more" would take the line that it saves. */
	size_t shown =
		group->rows.count > GROUP_ROWS_KEPT ? GROUP_ROWS_KEPT - 1 : group->rows.count;

	finding->stack = stack;
	finding->row = json_incref(group->rows.items[0]);
	for (size_t i = 0; i < shown; i++) {
		const json_t *leak = group->rows.items[i];
		auto_free char *what = describe(kind, leak);
		struct quantity age = say_duration(number(leak, "age_ns"));

		if (group->several_pids && kind != RESOURCE_PROC &&
		    text_or(leak, "script", nullptr)) {
			auto_free char *alone = what;

			what = format_string("%s, in %s", alone, text_or(leak, "script", ""));
		}
		finding_add_detail(finding, has_number(leak, "age_ns")
						    ? format_string("%s, %s old", what, age.text)
						    : take(what));
	}
	if (shown < group->rows.count)
		finding_add_detail(finding,
				   format_string("and %s more",
						 say_count(group->weight - (double)shown).text));
}

static char *say_gauge(const json_t *gauge)
{
	const char *name = text_or(gauge, "name", "?");
	const struct tally_class *tally = tally_named(name);
	struct quantity from = say_count(json_number_value(field(gauge, "baseline")));
	struct quantity to = say_count(json_number_value(field(gauge, "value")));

	if (tally)
		return format_string("The %s grew from %s to %s. %s", tally->noun, from.text,
				     to.text, tally->remedy);
	return format_string("Gauge %s grew from %s to %s; its tolerance is %s.", name, from.text,
			     to.text, say_count(number(gauge, "tolerance")).text);
}

static void tell_gauges(struct findings *findings, const json_t *gauges)
{
	size_t i;

	list_foreach(gauges, i, gauge) {
		if (i == findings->most) {
			findings_add(findings, TOPIC_LEAK,
				     format_string("And %zu more gauges.", list_size(gauges) - i));
			return;
		}
		findings_add(findings, TOPIC_LEAK, say_gauge(gauge));
	}
}

static void tell_list(struct findings *findings, enum resource_kind kind, const json_t *leaks)
{
	const char *const alike[] = { resource_classes[kind].type_key ?: "", owner_key(kind),
				      nullptr };
	auto_groups struct groups groups =
		group_rows(field(leaks, resource_classes[kind].plural), alike, nullptr);
	double untold = 0, omitted = number(field(leaks, "omitted"), resource_classes[kind].plural);

	for (size_t i = 0; i < groups.list.count; i++) {
		if (i < findings->most)
			tell_group(findings, kind, &groups.list.items[i]);
		else
			untold += groups.list.items[i].weight;
	}
	if (untold > 0)
		findings_add(findings, TOPIC_LEAK,
			     format_string("And %s from %s; the JSON report lists them all.",
					   say_many(untold, resource_classes[kind].noun).text,
					   say_many((double)(groups.list.count - findings->most),
						    "more place")
						   .text));
	if (omitted > 0)
		findings_add(findings, TOPIC_LEAK,
			     format_string("And %s that the report has no room to list.",
					   say_many(omitted, resource_classes[kind].noun).text));
}

static void tell_outgrown(struct findings *findings, const json_t *entries)
{
	size_t i;

	list_foreach(entries, i, entry)
		if (i < findings->most && json_is_string(entry))
			findings_add(findings, TOPIC_LEAK,
				     format_string("That is more than this known entry allows: %s",
						   json_string_value(entry)));
}

/* Each list has a bound of its own, so that a flood of fds never hides a leaked process. */
void find_leaks(struct findings *findings, const json_t *leaks)
{
	for_each_kind(kind)
		tell_list(findings, kind, leaks);
	tell_gauges(findings, field(leaks, "gauges"));
	tell_outgrown(findings, field(leaks, "outgrown"));
}

/* Sorts the leaks that a file of known leaks passes out of a finished set. */
#include <string.h>

#include "judge/known.h"
#include "judge/leaks.h"
#include "symbols/stack.h"

#define OUTGROWN_MAX 20

static struct leaks *known_part(struct leaks *leaks)
{
	if (!leaks->known) {
		leaks->known = leaks_new(leaks->kinds);
		leaks_finish(leaks->known);
	}
	return leaks->known;
}

/* Takes over the reference to its stack. */
static void append(struct leaks *leaks, struct resource resource)
{
	*vec_push(&leaks->lists[resource.kind]) = resource;
	leaks->found[resource.kind]++;
}

static void note_group(struct leaks *leaks, const struct leak_group *group,
		       const struct standing *standing)
{
	if (standing->is != STANDING_NEW && standing->allowed)
		*vec_push(&leaks->shares) =
			(struct origin_share){ string_pool_add(&leaks->strings, group->key),
					       group->origin_length, standing->share,
					       standing->allowed, standing->is == STANDING_MOVED };
	if (standing->is != STANDING_NEW || !standing->entry ||
	    leaks->outgrown.count == OUTGROWN_MAX)
		return;

	auto_free char *text = known_line(standing->entry->key, standing->entry->count);
	const char *line = string_pool_add(&leaks->strings, text);

	vec_foreach(noted, &leaks->outgrown)
		if (*noted == line)
			return;
	*vec_push(&leaks->outgrown) = line;
}

/* `is` has the standing of each leak in the list. Those that have moved go last. */
static void sort_out(struct leaks *leaks, enum resource_kind kind, const unsigned char *is,
		     size_t count)
{
	struct resource *items = leaks->lists[kind].items;
	size_t kept = 0;

	for (size_t i = 0; i < count; i++)
		if (is[i] == STANDING_KNOWN)
			append(known_part(leaks), items[i]);
	for (size_t i = 0; i < count; i++) {
		if (is[i] == STANDING_MOVED)
			append(known_part(leaks), items[i]);
		else if (is[i] == STANDING_NEW)
			items[kept++] = items[i];
		leaks->moved[kind] += is[i] == STANDING_MOVED;
	}
	leaks->lists[kind].count = kept;
	leaks->found[kind] -= count - kept;
}

static void pass_known_of(struct leaks *leaks, enum resource_kind kind)
{
	struct leak_groups groups = { .by_holder = true };
	size_t count = leaks->lists[kind].count;
	auto_free unsigned char *is = must(calloc(count, 1));

	vec_foreach(leak, &leaks->lists[kind])
		leak_groups_add(&groups, leak);

	auto_free struct standing *standings = known_judge(leaks->known_file, &groups);

	vec_foreach(group, &groups.list) {
		const struct standing *standing = &standings[group - groups.list.items];

		note_group(leaks, group, standing);
		vec_foreach(member, &group->members)
			is[*member - leaks->lists[kind].items] = standing->is;
	}
	leak_groups_free(&groups);
	sort_out(leaks, kind, is, count);
}

void leaks_pass_known(struct leaks *leaks)
{
	for_each_kind(kind)
		if (leaks->lists[kind].count)
			pass_known_of(leaks, kind);
}

void leaks_name_span(struct leaks *leaks, const char *name)
{
	*vec_push(&leaks->spans) = string_pool_add(&leaks->strings, name);
}

bool leaks_pass_gauge(struct leaks *leaks, struct gauge_leak gauge)
{
	for (size_t i = 0; i < (leaks->spans.count ?: 1); i++) {
		gauge.known_in = leaks->spans.count ? leaks->spans.items[i] : nullptr;

		auto_free char *key = gauge_key(gauge.known_in, gauge.name);

		if (known_has_gauge(leaks->known_file, key, gauge.value - gauge.baseline)) {
			known_part(leaks)->checks_gauges = true;
			*vec_push(&leaks->known->gauges) = gauge;
			return true;
		}
	}
	return false;
}

bool leaks_have_moved(const struct leaks *leaks)
{
	size_t count = 0;

	for_each_kind(kind)
		count += leaks ? leaks->moved[kind] : 0;
	return count;
}

static void append_copy(struct leaks *leaks, struct string_pool *strings, struct resource resource)
{
	resource_intern(&resource, strings);
	stack_hold(resource.stack);
	append(leaks, resource);
}

struct leaks *leaks_with_moved_as_new(const struct leaks *leaks)
{
	struct leaks *copy = leaks_new(leaks->kinds);

	leaks_finish(copy);
	copy->excused = leaks->excused;
	copy->warn = leaks->warn;
	copy->checks_gauges = leaks->checks_gauges;
	copy->known_file = known_hold(leaks->known_file);
	vec_foreach(name, &leaks->spans)
		leaks_name_span(copy, *name);
	for_each_kind(kind) {
		size_t staying = leaks->known->lists[kind].count - leaks->moved[kind];

		copy->found[kind] = leaks->found[kind] - leaks->lists[kind].count;
		vec_foreach(leak, &leaks->lists[kind])
			append_copy(copy, &copy->strings, *leak);
		vec_foreach(leak, &leaks->known->lists[kind])
			append_copy((size_t)(leak - leaks->known->lists[kind].items) < staying
					    ? known_part(copy)
					    : copy,
				    &copy->strings, *leak);
	}
	vec_foreach(gauge, &leaks->known->gauges)
		leaks_add_gauge(copy, *gauge);
	vec_foreach(share, &leaks->shares) {
		if (share->moved)
			continue;
		*vec_push(&copy->shares) = *share;
		copy->shares.items[copy->shares.count - 1].key =
			string_pool_add(&copy->strings, share->key);
	}
	return copy;
}

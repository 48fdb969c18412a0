#include "judge/leaks.h"

#include <string.h>

#include "base/glob.h"
#include "base/intern.h"
#include "judge/builtin.h"
#include "symbols/stack.h"

#define LONG_RULES_BYTES 2048 /* of all of them together */
#define CATCH_UP 4	      /* how many pending resources each new one takes along */

struct leak_filter {
	VEC(const char *) programs; /* --leaks-in */
	struct rules rules;
	size_t rules_bytes;
	bool has_builtin;
};

struct leaks *leaks_new(unsigned kinds)
{
	struct leaks *leaks = must(malloc(sizeof(*leaks)));

	*leaks = (struct leaks){ .kinds = kinds,
				 .references = 1,
				 .filter = must(calloc(1, sizeof(*leaks->filter))) };
	return leaks;
}

void leaks_only_in(struct leaks *leaks, const char *pattern)
{
	*vec_push(&leaks->filter->programs) = intern(pattern);
}

void leaks_ignore(struct leaks *leaks, const struct rules *rules)
{
	rules_include(&leaks->filter->rules, rules);
	vec_foreach(rule, &rules->list)
		leaks->filter->rules_bytes += strlen(rule_text(*rule));
}

static void filter_free(struct leak_filter *filter)
{
	if (!filter)
		return;
	vec_foreach(pattern, &filter->programs)
		intern_put(*pattern);
	vec_free(&filter->programs);
	rules_free(&filter->rules);
	free(filter);
}

struct leaks *leaks_hold(struct leaks *leaks)
{
	if (leaks)
		leaks->references++;
	return leaks;
}

void leaks_put(struct leaks *leaks)
{
	if (!leaks || --leaks->references)
		return;
	for_each_kind(kind) {
		vec_foreach(resource, &leaks->lists[kind])
			resource_put(resource);
		vec_free(&leaks->lists[kind]);
	}
	for (size_t i = leaks->pending_from; i < leaks->pending.count; i++)
		resource_put(&leaks->pending.items[i]);
	vec_free(&leaks->pending);
	leaks_clear_gauges(leaks);
	filter_free(leaks->filter);
	free(leaks);
}

bool leaks_cover(const struct leaks *leaks, const struct resource *resource)
{
	const char *exe = resource->exe;
	const char *parent =
		resource_classes[resource->kind].left_by_parent ? resource->parent_exe : NULL;

	vec_foreach(pattern, &leaks->filter->programs)
		if ((exe && glob_file(*pattern, exe)) || (parent && glob_file(*pattern, parent)))
			return true;
	return !leaks->filter->programs.count || (!exe && !parent);
}

/* Counts and releases a resource that a rule matches. */
static bool excuse(struct leaks *leaks, const struct resource *resource)
{
	struct leak_filter *filter = leaks->filter;

	if (!filter->has_builtin)
		rules_include(&filter->rules, builtin_rules_parsed());
	filter->has_builtin = true;
	if (!rules_match(&filter->rules, resource))
		return false;
	leaks->excused++;
	resource_put(resource);
	return true;
}

static void keep(struct leaks *leaks, const struct resource *resource)
{
	if (leaks->found[resource->kind]++ < LEAKS_LISTED_MAX)
		*vec_push(&leaks->lists[resource->kind]) = *resource;
	else
		resource_put(resource);
}

static bool has_frames(const struct resource *resource)
{
	return !resource->stack || resource->stack->named;
}

static void judge_next(struct leaks *leaks)
{
	struct resource *items = leaks->pending.items, *next = &items[leaks->pending_from++];
	size_t left = leaks->pending.count - leaks->pending_from;

	if (!excuse(leaks, next))
		keep(leaks, next);
	if (left > leaks->pending_from)
		return;
	memmove(items, next + 1, left * sizeof(*items));
	leaks->pending.count = left;
	leaks->pending_from = 0;
	if (!left)
		vec_free(&leaks->pending);
}

static bool next_is_ready(const struct leaks *leaks)
{
	return leaks->pending.count && has_frames(&leaks->pending.items[leaks->pending_from]);
}

void leaks_add(struct leaks *leaks, const struct resource *resource)
{
	if (!(leaks->kinds & 1U << resource->kind))
		return;
	if (!leaks_cover(leaks, resource)) {
		leaks->excused++;
		return;
	}

	struct resource copy = resource_copy(resource);
	bool now = !leaks->defers_long_rules || leaks->filter->rules_bytes < LONG_RULES_BYTES;

	for (int i = 0; now && i < CATCH_UP && next_is_ready(leaks); i++)
		judge_next(leaks);

	/* Read first: another thread may name the stack just after the rules have seen it. */
	bool final = now && has_frames(&copy) && !leaks->pending.count;

	if (now && excuse(leaks, &copy))
		return;
	if (final) {
		keep(leaks, &copy);
	} else if (leaks->pending.count - leaks->pending_from < LEAKS_LISTED_MAX) {
		*vec_push(&leaks->pending) = copy;
	} else {
		leaks->unjudged++;
		resource_put(&copy);
	}
}

bool leaks_judge_pending(struct leaks *leaks)
{
	while (next_is_ready(leaks))
		judge_next(leaks);
	return !leaks->pending.count;
}

void leaks_finish(struct leaks *leaks)
{
	while (leaks->pending.count)
		judge_next(leaks);
	filter_free(take(leaks->filter));
}

void leaks_add_gauge(struct leaks *leaks, struct gauge_leak gauge)
{
	leaks->checks_gauges = true;
	if (gauge.value - gauge.baseline <= gauge.tolerance)
		return;
	gauge.name = intern(gauge.name);
	*vec_push(&leaks->gauges) = gauge;
}

void leaks_clear_gauges(struct leaks *leaks)
{
	vec_foreach(gauge, &leaks->gauges)
		intern_put(gauge->name);
	vec_free(&leaks->gauges);
}

size_t leaks_count(const struct leaks *leaks)
{
	size_t count = leaks ? leaks->gauges.count : 0;

	for_each_kind(kind)
		count += leaks ? leaks->found[kind] : 0;
	return count;
}

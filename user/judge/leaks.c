#include "judge/leaks.h"

#include <string.h>

#include "base/glob.h"
#include "base/text.h"
#include "judge/builtin.h"
#include "judge/known.h"
#include "judge/toolchain.h"
#include "judge/verdict.h"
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
	*vec_push(&leaks->filter->programs) = string_pool_add(&leaks->strings, pattern);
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
			stack_put(resource->stack);
		vec_free(&leaks->lists[kind]);
	}
	for (size_t i = leaks->pending_from; i < leaks->pending.count; i++)
		stack_put(leaks->pending.items[i].stack);
	vec_free(&leaks->pending);
	vec_free(&leaks->gauges);
	vec_free(&leaks->spans);
	vec_free(&leaks->shares);
	vec_free(&leaks->outgrown);
	leaks_put(leaks->known);
	known_put(leaks->known_file);
	string_pool_free(&leaks->strings);
	filter_free(leaks->filter);
	free(leaks);
}

bool leaks_cover(const struct leaks *leaks, const struct resource *resource)
{
	const char *exe = resource->exe;
	const char *parent =
		resource_classes[resource->kind].left_by_parent ? resource->parent_exe : nullptr;

	/* A process or an object that a recipe leaves behind is still there, whatever made it. */
	if (!leaks->filter->programs.count)
		return !exe || resource->kind == RESOURCE_PROC || resource->kind == RESOURCE_SHM ||
		       !is_toolchain(exe);
	vec_foreach(pattern, &leaks->filter->programs)
		if ((exe && glob_file(*pattern, exe)) || (parent && glob_file(*pattern, parent)))
			return true;
	return !exe && !parent;
}

static struct rules *all_rules(struct leaks *leaks)
{
	struct leak_filter *filter = leaks->filter;

	if (!filter->has_builtin)
		rules_include(&filter->rules, builtin_rules_parsed());
	filter->has_builtin = true;
	return &filter->rules;
}

static bool is_excused(struct leaks *leaks, const struct resource *resource)
{
	return rules_match(all_rules(leaks), resource);
}

void leaks_count_old(struct leaks *leaks, const struct resource *resource)
{
	rules_count_old(all_rules(leaks), resource);
}

/* Takes over the reference to its stack. */
static void keep(struct leaks *leaks, const struct resource *resource)
{
	if (leaks->found[resource->kind]++ < LEAKS_LISTED_MAX)
		*vec_push(&leaks->lists[resource->kind]) = *resource;
	else
		stack_put(resource->stack);
}

static bool has_frames(const struct resource *resource)
{
	return !resource->stack || resource->stack->named;
}

static void judge_next(struct leaks *leaks)
{
	struct resource *items = leaks->pending.items, *next = &items[leaks->pending_from++];
	size_t left = leaks->pending.count - leaks->pending_from;

	if (is_excused(leaks, next)) {
		leaks->excused++;
		stack_put(next->stack);
	} else {
		keep(leaks, next);
	}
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

/* Rules see no more than the report shows, or a user could probe another's paths with them. */
static struct resource visible_part(const struct resource *resource)
{
	if (!resource->hidden)
		return *resource;
	return (struct resource){ resource->kind,
				  resource->cloexec,
				  .hidden = true,
				  .number =
					  resource->kind == RESOURCE_THREAD ? 0 : resource->number,
				  .age_ns = resource->age_ns,
				  .type = resource->type };
}

void leaks_add(struct leaks *leaks, const struct resource *resource)
{
	if (!(leaks->kinds & 1U << resource->kind))
		return;
	if (!leaks_cover(leaks, resource)) {
		leaks->excused++;
		return;
	}

	struct resource copy = visible_part(resource);
	/* Paths are too many to go into the pool before they are known to be needed. */
	const char *raw_path = take(copy.path);
	auto_free char *path = raw_path ? text_clean(raw_path, strlen(raw_path)) : nullptr;
	bool now = !leaks->defers_long_rules || leaks->filter->rules_bytes < LONG_RULES_BYTES;

	resource_intern(&copy, &leaks->strings);
	copy.path = path;
	for (int i = 0; now && i < CATCH_UP && next_is_ready(leaks); i++)
		judge_next(leaks);

	/* Read first: another thread may name the stack just after the rules have seen it. */
	bool final = now && has_frames(&copy) && !leaks->pending.count;

	if (now && is_excused(leaks, &copy)) {
		leaks->excused++;
	} else if (leaks->pending.count - leaks->pending_from == LEAKS_LISTED_MAX) {
		leaks->unjudged++;
	} else {
		bool listed = leaks->found[copy.kind] < LEAKS_LISTED_MAX;

		copy.path = listed || !final ? string_pool_add(&leaks->strings, path) : nullptr;
		stack_hold(copy.stack);
		if (final)
			keep(leaks, &copy);
		else
			*vec_push(&leaks->pending) = copy;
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
	if (leaks->filter && leaks->known_file)
		leaks_pass_known(leaks);
	filter_free(take(leaks->filter));
}

void leaks_add_gauge(struct leaks *leaks, struct gauge_leak gauge)
{
	leaks->checks_gauges = true;
	if (gauge.value - gauge.baseline <= gauge.tolerance)
		return;
	gauge.name = string_pool_add(&leaks->strings, gauge.name);
	if (!leaks->known_file || !leaks_pass_gauge(leaks, gauge))
		*vec_push(&leaks->gauges) = gauge;
}

void leaks_clear_gauges(struct leaks *leaks)
{
	if (leaks->known)
		vec_free(&leaks->known->gauges);
	vec_free(&leaks->gauges);
}

size_t leaks_count(const struct leaks *leaks)
{
	size_t count = leaks ? leaks->gauges.count : 0;

	for_each_kind(kind)
		count += leaks ? leaks->found[kind] : 0;
	return count;
}

unsigned leaks_findings(const struct leaks *leaks)
{
	if (!leaks || leaks->filter || !leaks_count(leaks))
		return 0;
	return leaks->warn ? FOUND_WARNING : FOUND_LEAK;
}

size_t leaks_known(const struct leaks *leaks)
{
	return leaks ? leaks_count(leaks->known) : 0;
}

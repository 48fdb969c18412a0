/*
 * The resources that a check has found, less those that its rules excuse. Nothing here calls the
 * kernel or the symbolizer, so a set can be handed to another thread.
 */
#pragma once

#include "judge/rules.h"

#define LEAKS_LISTED_MAX 1000000 /* of each kind */

struct known;
struct leak_filter;

struct gauge_leak {
	const char *name;
	int64_t baseline, value, tolerance;
	const char *known_in; /* of one that is known: the span that its entry names */
};

/* How much of a known origin one key of a set has taken: see struct standing. */
struct origin_share {
	const char *key;
	size_t origin_length, count, allowed;
	bool moved;
};

struct leaks {
	unsigned kinds;				    /* enum leak_kind: those that are checked */
	VEC(struct resource) lists[RESOURCE_KINDS]; /* in the order in which they were added */
	size_t found[RESOURCE_KINDS];		    /* the true totals, even if a list is cut */
	size_t excused;
	bool checks_gauges;
	VEC(struct gauge_leak) gauges;

	bool warn; /* --on-leak warn */

	/* leaks_finish() moves what `known_file` passes from the above to `known`. */
	struct known *known_file;
	VEC(const char *) spans;      /* the names under which a gauge may be known */
	struct leaks *known;	      /* or nullptr; its strings are in this set's pool */
	size_t moved[RESOURCE_KINDS]; /* so many at the end of its lists have an unlisted caller */
	VEC(struct origin_share) shares;
	VEC(const char *) outgrown; /* entries that allow fewer than there are */

	/* Not yet judged, and in none of the above: they wait for their stacks to be named. */
	VEC(struct resource) pending;
	size_t pending_from; /* those before this one have been judged */
	size_t unjudged;     /* there was no room for them in `pending` */
	/* Set where leaks_add() must not be held up by the rules of one user among several. */
	bool defers_long_rules;

	_Atomic unsigned references;
	struct leak_filter *filter;
	struct string_pool strings; /* all that it holds are in here, as clean text */
};

struct leaks *leaks_new(unsigned kinds);
/* One --leaks-in, and --ignore; both before the first resource. The built-in rules always apply. */
void leaks_only_in(struct leaks *leaks, const char *pattern);
void leaks_ignore(struct leaks *leaks, const struct rules *rules);
/* A set that is shared is only read. Both take nullptr too. */
struct leaks *leaks_hold(struct leaks *leaks);
void leaks_put(struct leaks *leaks);

/*
 * Whether it is to be judged: its program is one that --leaks-in names or, without that option, is
 * not the toolchain's. One whose program is unknown is judged.
 */
bool leaks_cover(const struct leaks *leaks, const struct resource *resource);
/* Counts a resource that is excused, and keeps a copy of any other of a kind that is checked. */
void leaks_add(struct leaks *leaks, const struct resource *resource);
/* One that the baseline has too: a rule with `most` then excuses one fewer. It has no stack. */
void leaks_count_old(struct leaks *leaks, const struct resource *resource);
/* Keeps it if it has grown by more than its tolerance. */
void leaks_add_gauge(struct leaks *leaks, struct gauge_leak gauge);
void leaks_clear_gauges(struct leaks *leaks);

/* Judges what is pending, up to the first stack that is not named. Says whether that was all. */
bool leaks_judge_pending(struct leaks *leaks);
/* Judges all that is pending, and frees the rules. No resource can be added afterwards. */
void leaks_finish(struct leaks *leaks);

/* The resources of all kinds, and the gauges. 0 for nullptr. */
size_t leaks_count(const struct leaks *leaks);
/* For judge_findings(). 0 until the set is finished. */
unsigned leaks_findings(const struct leaks *leaks);
/* The same count for what a file of known leaks has passed. */
size_t leaks_known(const struct leaks *leaks);

/* leaks_known.c */
void leaks_name_span(struct leaks *leaks, const char *name);
void leaks_pass_known(struct leaks *leaks);
bool leaks_pass_gauge(struct leaks *leaks, struct gauge_leak gauge);
bool leaks_have_moved(const struct leaks *leaks);
/* A new, finished set. */
struct leaks *leaks_with_moved_as_new(const struct leaks *leaks);

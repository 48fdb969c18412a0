#include "top/listing.h"

#include <string.h>

#include "base/text.h"

/* Where a row stands in the tree. Without parents that is one long list of roots. */
struct place {
	const struct row *row;
	struct place *parent, *child, *sibling;
	bool matches, shown;
};

double row_figure(const struct row *row, enum column column)
{
	const __u64 *counters = row->usage.counters.of;
	const double figures[COLUMN_COUNT] = {
		[COLUMN_PID] = row->pid,
		[COLUMN_CPU] = (double)row->usage.cpu_ns,
		[COLUMN_WAIT] = (double)row->usage.wait_ns,
		[COLUMN_FDS] = (double)row->usage.fds,
		[COLUMN_FD_GROWTH] = row->rates.fds,
		[COLUMN_THREADS] = (double)row->usage.threads,
		[COLUMN_THREAD_GROWTH] = row->rates.threads,
		[COLUMN_RSS] = (double)row->usage.rss_bytes,
		[COLUMN_READ] = (double)counters[COUNTER_STORAGE_READ],
		[COLUMN_WRITE] = (double)counters[COUNTER_STORAGE_WRITTEN],
		[COLUMN_MAJOR_FAULTS] = (double)counters[COUNTER_MAJOR_FAULTS],
		[COLUMN_PAGING] =
			(double)(counters[COUNTER_RECLAIM_NS] + counters[COUNTER_SWAP_IN_NS] +
				 counters[COUNTER_WRITE_THROTTLE_NS]),
		[COLUMN_PROCS] = row->usage.procs,
		[COLUMN_ENDED] = row->usage.ended,
	};

	return figures[column];
}

static int larger_first(const struct row *a, const struct row *b, enum column column)
{
	double left = row_figure(a, column), right = row_figure(b, column);

	return (left < right) - (left > right);
}

static int in_order(const void *left, const void *right, void *context)
{
	const struct row *a = (*(struct place *const *)left)->row;
	const struct row *b = (*(struct place *const *)right)->row;
	const enum column *sort = context;
	int order = *sort == COLUMN_NAME  ? strcasecmp(a->name, b->name)
		    : *sort == COLUMN_PID ? larger_first(b, a, COLUMN_PID)
					  : larger_first(a, b, *sort);

	/* Among the idle, kernel threads come last: they have no memory. */
	return order			      ?:
	       larger_first(a, b, COLUMN_CPU) ?:
	       larger_first(a, b, COLUMN_RSS) ?:
						(a > b) - (a < b);
}

static bool contains(const char *bytes, const char *part)
{
	auto_free char *shown = text_clean(bytes, strlen(bytes));

	return strcasestr(shown, part);
}

static bool matches(const struct row *row, const char *filter)
{
	char pid[16];

	if (!*filter)
		return true;
	snprintf(pid, sizeof(pid), "%u", row->pid);
	return (row->pid && !strcmp(pid, filter)) || contains(row->name, filter) ||
	       contains(row->cgroup, filter);
}

static void walk(struct listing *listing, const struct place *root)
{
	unsigned depth = 0;

	for (struct place *at = root->child; at;) {
		at->matches |= at->parent->matches;
		if (at->shown || at->matches)
			*vec_push(&listing->lines) = (struct line){ at->row, depth };
		if (at->child) {
			at = at->child;
			depth++;
			continue;
		}
		for (; at && !at->sibling; at = at->parent)
			depth--;
		at = at ? at->sibling : nullptr;
	}
}

struct listing listing_of(const struct groupings *groupings, const struct choice *choice)
{
	const struct row *rows = groupings->by[choice->by].list.items;
	size_t count = groupings->by[choice->by].list.count;
	auto_free struct place *places = must(calloc(count + 1, sizeof(*places)));
	auto_free struct place **order = must(calloc(count + 1, sizeof(struct place *)));
	struct place *root = &places[count];
	struct listing listing = {};

	for (size_t i = 0; i < count; i++) {
		order[i] = &places[i];
		places[i].row = &rows[i];
		places[i].parent = rows[i].parent ? &places[rows[i].parent - rows] : root;
		places[i].matches = matches(&rows[i], choice->filter);
	}
	qsort_r(order, count, sizeof(struct place *), in_order, (void *)&choice->sort);
	for (size_t i = count; i-- > 0;) {
		struct place *place = order[i];

		place->sibling = place->parent->child;
		place->parent->child = place;
		for (struct place *at = place; place->matches && at && !at->shown; at = at->parent)
			at->shown = true;
	}
	walk(&listing, root);
	return listing;
}

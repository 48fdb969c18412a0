#include "top/rows.h"

#include <string.h>

#define UNKNOWN_CGROUP "?"

const char *const grouping_names[GROUPINGS] = { "process", "tree", "cgroup" };

/* A process while the family is worked out. */
struct node {
	struct process *process;
	struct node *parent; /* the nearest ancestor that has a row of its own */
	struct row *row;     /* in the tree */
	size_t walk;	     /* the walk to the root that first passed it */
	uint32_t children;   /* whose sums it has yet to get */
	struct usage sum;
};

struct nodes {
	VEC(struct node) list;
	VEC(struct node *) order;
};

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static const char *cgroup_of(const struct process *process)
{
	return process->cgroup ?: UNKNOWN_CGROUP;
}

static int by_pid(const void *left, const void *right)
{
	const struct process *a = ((const struct node *)left)->process;
	const struct process *b = ((const struct node *)right)->process;

	return COMPARE(a->pid, b->pid) ?: COMPARE(a->serial, b->serial);
}

static int by_cgroup(const void *left, const void *right)
{
	return strcmp(cgroup_of((*(struct node *const *)left)->process),
		      cgroup_of((*(struct node *const *)right)->process));
}

/* Equal for the processes that share a row: brief ones with one name and cgroup. */
static int by_likeness(const void *left, const void *right)
{
	const struct process *a = (*(struct node *const *)left)->process;
	const struct process *b = (*(struct node *const *)right)->process;

	if (!a->brief || !b->brief)
		return COMPARE(a->brief, b->brief) ?: COMPARE(a->serial, b->serial);
	return strcmp(a->comm, b->comm) ?: by_cgroup(left, right);
}

static int by_likeness_and_parent(const void *left, const void *right)
{
	return by_likeness(left, right)
		       ?: COMPARE((*(struct node *const *)left)->parent,
				  (*(struct node *const *)right)->parent);
}

/* The latest holder of that PID. */
static struct node *node_find(const struct nodes *nodes, uint32_t pid)
{
	size_t low = 0, high = nodes->list.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (nodes->list.items[middle].process->pid <= pid)
			low = middle + 1;
		else
			high = middle;
	}
	return pid && low && nodes->list.items[low - 1].process->pid == pid
		       ? &nodes->list.items[low - 1]
		       : nullptr;
}

/* A PID that was reused within the interval can make a process seem its own ancestor. */
static void break_cycle(struct node *node, size_t walk)
{
	for (; node && !node->walk; node = node->parent) {
		node->walk = walk;
		if (node->parent && node->parent->walk == walk)
			node->parent = nullptr;
	}
}

static void skip_brief_ancestors(struct node *node)
{
	struct node *ancestor = node->parent;

	while (ancestor && ancestor->process->brief)
		ancestor = ancestor->parent;
	while (node && node != ancestor) {
		struct node *next = node->parent;

		node->parent = ancestor;
		node = next;
	}
}

static void link_family(struct nodes *nodes)
{
	size_t walks = 0;

	vec_foreach(node, &nodes->list)
		node->parent = node_find(nodes, node->process->ppid);
	vec_foreach(node, &nodes->list)
		break_cycle(node, ++walks);
	vec_foreach(node, &nodes->list)
		skip_brief_ancestors(node);
	vec_foreach(node, &nodes->list)
		if (node->parent)
			node->parent->children++;

	/* From the leaves up: a node passes its sum on once, when its last child has. */
	vec_foreach(node, &nodes->list)
		for (struct node *at = node; at && !at->children; at = at->parent) {
			at->children = UINT32_MAX;
			if (!at->parent)
				break;
			usage_include(&at->parent->sum, &at->sum);
			at->parent->children--;
		}
}

static void build_processes(struct row_list *rows, struct nodes *nodes, bool tree, uint64_t now)
{
	int (*compare)(const void *, const void *) = tree ? by_likeness_and_parent : by_likeness;
	struct row *row = nullptr;

	/* All the room at once, so that rows can point at each other. */
	rows->list.room = nodes->order.count;
	rows->list.items = must(calloc(rows->list.room, sizeof(*row)));
	qsort(nodes->order.items, nodes->order.count, sizeof(struct node *), compare);
	vec_foreach(entry, &nodes->order) {
		struct node *node = *entry;
		struct process *process = node->process;

		if (!row || compare(entry - 1, entry)) {
			row = &rows->list.items[rows->list.count++];
			*row = (struct row){ process->comm,
					     cgroup_of(process),
					     process->serial,
					     process->pid,
					     .account = process->account,
					     .brief = process->brief,
					     .alive = process->presence == PRESENT };
		} else {
			row->serial = row->pid = 0;
		}
		usage_include(&row->usage, tree ? &node->sum : &process->usage);
		if (process->presence == PRESENT)
			row->rates =
				growth_note(tree ? &process->tree_growth : &process->own_growth,
					    &row->usage, now);
		node->row = row;
	}
	vec_foreach(node, &nodes->list)
		if (tree && node->parent)
			node->row->parent = node->parent->row;
}

static void build_cgroups(struct row_list *rows, struct nodes *nodes)
{
	struct row *row = nullptr;

	qsort(nodes->order.items, nodes->order.count, sizeof(struct node *), by_cgroup);
	vec_foreach(entry, &nodes->order) {
		if (!row || by_cgroup(entry - 1, entry)) {
			row = vec_push(&rows->list);
			row->name = row->cgroup = cgroup_of((*entry)->process);
		}
		usage_include(&row->usage, &(*entry)->process->usage);
	}
}

static void forget_cgroups(struct groupings *groupings)
{
	vec_foreach(cgroup, &groupings->cgroups)
		free(cgroup->name);
	vec_free(&groupings->cgroups);
}

/* Both the rows and the earlier readings are in the order of names. */
static void follow_cgroups(struct groupings *groupings, uint64_t now)
{
	typeof(groupings->cgroups) old = groupings->cgroups, next = {};
	size_t at = 0;

	vec_foreach(row, &groupings->by[BY_CGROUP].list) {
		struct cgroup_growth *cgroup = vec_push(&next);

		while (at < old.count && strcmp(old.items[at].name, row->name) < 0)
			at++;
		if (at < old.count && !strcmp(old.items[at].name, row->name))
			cgroup->growth = old.items[at].growth;
		cgroup->name = must(strdup(row->name));
		row->rates = growth_note(&cgroup->growth, &row->usage, now);
	}
	forget_cgroups(groupings);
	groupings->cgroups = next;
}

void groupings_build(struct groupings *groupings, struct processes *processes, uint64_t now)
{
	struct nodes nodes = {};

	groupings->total = (struct usage){};
	for (enum grouping by = 0; by < GROUPINGS; by++)
		vec_free(&groupings->by[by].list);
	vec_foreach(process, &processes->list) {
		if (process->presence == MISSING)
			continue;
		*vec_push(&nodes.list) = (struct node){ .process = process, .sum = process->usage };
		usage_include(&groupings->total, &process->usage);
	}
	if (!nodes.list.count)
		return;
	qsort(nodes.list.items, nodes.list.count, sizeof(struct node), by_pid);
	vec_foreach(node, &nodes.list)
		*vec_push(&nodes.order) = node; // NOLINT(bugprone-sizeof-expression)
	link_family(&nodes);
	build_processes(&groupings->by[BY_PROCESS], &nodes, false, now);
	build_processes(&groupings->by[BY_TREE], &nodes, true, now);
	build_cgroups(&groupings->by[BY_CGROUP], &nodes);
	follow_cgroups(groupings, now);
	vec_free(&nodes.list);
	vec_free(&nodes.order);
}

void groupings_free(struct groupings *groupings)
{
	for (enum grouping by = 0; by < GROUPINGS; by++)
		vec_free(&groupings->by[by].list);
	forget_cgroups(groupings);
}

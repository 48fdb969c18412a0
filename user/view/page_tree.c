/* The processes as a tree. One whose parent is not among those listed is a root. */
#include "view/commands.h"
#include "view/page.h"
#include "view/processes.h"
#include "view/timeline.h"

#define ROWS_MAX 500
#define INDENT_MAX 12

struct node {
	const json_t *process;
	double pid, ppid, start_ns;
	const struct node *parent;
	bool written;
};

struct tree {
	const json_t *report;
	struct node nodes[ROWS_MAX];
	size_t count;
};

static int oldest_first(const void *left, const void *right)
{
	const struct node *a = left, *b = right;

	if (a->start_ns != b->start_ns)
		return a->start_ns < b->start_ns ? -1 : 1;
	return (a->pid > b->pid) - (a->pid < b->pid);
}

/* Of processes that had the same PID, the parent is the last to start before its child. */
static void find_parents(struct tree *tree)
{
	struct node *end = tree->nodes + tree->count;

	qsort(tree->nodes, tree->count, sizeof(struct node), oldest_first);
	for (struct node *child = tree->nodes; child < end; child++)
		for (struct node *it = tree->nodes; it < end && it->start_ns <= child->start_ns;
		     it++)
			if (it != child && it->pid == child->ppid)
				child->parent = it;
}

static void put_cells(FILE *out, const json_t *report, const json_t *process)
{
	for_each_column(column, 0, report, false)
		fprintf(out, "<td class=n>%s</td>", process_cell(process, column).text);
}

static void put_branch(FILE *out, struct tree *tree, struct node *node, int depth)
{
	auto_free char *command = phrase_command_line(node->process);
	double wall = number(tree->report, "wall_ns");

	if (node->written)
		return;
	node->written = true;
	fprintf(out, "<tr><td style='padding-left:%dem'%s>",
		depth < INDENT_MAX ? depth : INDENT_MAX, depth ? " class=child" : "");
	page_text(out, "", command, "");
	if (number(node->process, "exit") > 0)
		fprintf(out, " <small>status %.0f</small>", number(node->process, "exit"));
	fputs("</td><td class=bar>", out);
	page_bar(out, "life", share(node->start_ns, wall),
		 share(process_end_ns(tree->report, node->process), wall));
	fputs("</td>", out);
	put_cells(out, tree->report, node->process);
	fputs("</tr>\n", out);
	for (size_t i = 0; i < tree->count; i++)
		if (tree->nodes[i].parent == node)
			put_branch(out, tree, &tree->nodes[i], depth + 1);
}

static void put_rows(FILE *out, struct tree *tree)
{
	find_parents(tree);
	for (size_t i = 0; i < tree->count; i++)
		if (!tree->nodes[i].parent)
			put_branch(out, tree, &tree->nodes[i], 0);
	/* What is left has parents that go in a circle. */
	for (size_t i = 0; i < tree->count; i++)
		put_branch(out, tree, &tree->nodes[i], 0);
}

void page_process_tree(FILE *out, const json_t *report)
{
	const json_t *rows = field(report, "processes"), *row, *rest = nullptr;
	struct tree tree = { .report = report };
	size_t i, untold = 0;

	json_array_foreach(rows, i, row) {
		if (!has_number(row, "pid"))
			rest = row;
		else if (tree.count == ROWS_MAX)
			untold++;
		else
			tree.nodes[tree.count++] =
				(struct node){ .process = row,
					       .pid = number(row, "pid"),
					       .ppid = number(row, "ppid"),
					       .start_ns = number(row, "start_ns") };
	}
	if (!tree.count)
		return;
	fputs("<section><h2>Processes</h2><table><tr><th>command<th>lifetime", out);
	for_each_column(column, 0, report, false)
		fprintf(out, "<th class=n>%s", process_columns[column].label);
	fputs("</tr>\n", out);
	put_rows(out, &tree);
	if (rest) {
		fprintf(out, "<tr><td colspan=2>%s</td>",
			say_many(number(rest, "count"), "other").text);
		put_cells(out, report, rest);
		fputs("</tr>\n", out);
	}
	fputs("</table>", out);

	auto_free char *totals = phrase_command_totals(report);

	if (totals)
		page_text(out, "<p>By command: ", totals, "</p>");
	if (untold)
		fprintf(out, "<p class=aside>And %zu more in the JSON report.</p>", untold);
	fputs("</section>\n", out);
}

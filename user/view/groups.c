#include "view/groups.h"

#include "view/fields.h"
#include "view/frames.h"

/* The number of `key` among the distinct keys that `seen` has been asked about. */
static size_t intern(json_t *seen, const char *key)
{
	const json_t *known = field(seen, key);
	size_t next = json_object_size(seen);

	if (known)
		return json_integer_value(known);
	json_object_set_new_nocheck(seen, key, json_integer((json_int_t)next));
	return next;
}

/*
 * One line of source is one place, at however many addresses the compiler put it. So is one line
 * of a script, although the interpreter's frames change as it specialises the bytecode.
 */
static void put_stack_key(FILE *key, const json_t *stack)
{
	size_t scripts = script_depth(stack);

	for (size_t i = 0; i < (scripts ?: json_array_size(stack)); i++) {
		const json_t *frame = json_array_get(stack, i);
		bool has_line = number(frame, "line") > 0;

		if (scripts && text_is(frame, "kind", "interpreter"))
			continue;
		fprintf(key, "%s\n%s\n%llu\n", text_or(frame, "function", ""),
			text_or(frame, has_line ? "file" : "module", ""),
			(unsigned long long)number(frame, has_line ? "line" : "offset"));
	}
}

static char *row_key(const json_t *row, const char *const *keys)
{
	char *bytes;
	FILE *key = open_text(&bytes);

	for (; *keys; keys++)
		fprintf(key, "%s\n", text_or(row, *keys, ""));
	put_stack_key(key, field(row, "stack"));
	fclose(key);
	return bytes;
}

static int heaviest_first(const void *left, const void *right)
{
	const struct group *a = left, *b = right;

	if (a->weight != b->weight)
		return a->weight > b->weight ? -1 : 1;
	return a->order < b->order ? -1 : 1;
}

struct groups group_rows_in_order(const json_t *rows, const char *const *keys, const char *weight)
{
	json_auto_t *seen = json_object();
	struct groups groups = {};
	size_t i;

	list_foreach(rows, i, row) {
		auto_free char *key = row_key(row, keys);
		size_t index = intern(seen, key);
		struct group *group = index < groups.list.count ? &groups.list.items[index]
								: vec_push(&groups.list);

		group->order = index;
		group->weight += weight && has_number(row, weight) ? number(row, weight) : 1;
		if (group->rows.count < GROUP_ROWS_KEPT)
			group->rows.items[group->rows.count] = json_incref(row);
		group->several_pids |= number(row, "pid") != number(group->rows.items[0], "pid");
		group->rows.count++;
	}
	return groups;
}

struct groups group_rows(const json_t *rows, const char *const *keys, const char *weight)
{
	struct groups groups = group_rows_in_order(rows, keys, weight);

	if (groups.list.count)
		qsort(groups.list.items, groups.list.count, sizeof(struct group), heaviest_first);
	return groups;
}

void groups_free(struct groups *groups)
{
	vec_foreach(group, &groups->list)
		for (size_t i = 0; i < GROUP_ROWS_KEPT; i++)
			json_decref(group->rows.items[i]);
	vec_free(&groups->list);
}

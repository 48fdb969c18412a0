#include <sys/param.h>

#include "judge/known.h"
#include "report/json.h"
#include "symbols/stack.h"

#define STACKS_KEPT 1024

json_t *stack_json(const struct stack *stack)
{
	static const char *const kinds[FRAME_KIND_COUNT] = { "native", "script", "interpreter" };
	json_t *frames = json_array();

	if (!stack)
		return frames;
	/* A span of another user than its run's may still have a stack with that user's worker. */
	while (!stack->named)
		usleep(50);
	vec_foreach(frame, &stack->frames)
		json_array_append_new(frames, json_pack("{ss ss? ss? so ss? so}", "kind",
							kinds[frame->kind], "function",
							frame->function, "file", frame->file,
							"line", number_if(frame->line, frame->line),
							"module", frame->module, "offset",
							number_if(frame->mapped, frame->offset)));
	return frames;
}

/* Frames are most of the work in a row, and many rows have the same. */
static json_t *kept_stack_json(json_t *kept, const struct stack *stack)
{
	char key[24];

	snprintf(key, sizeof(key), "%p", (const void *)stack);

	json_t *frames = json_incref(json_object_get(kept, key)) ?: stack_json(stack);

	if (json_object_size(kept) > STACKS_KEPT)
		json_object_clear(kept);
	json_object_set_nocheck(kept, key, frames);
	return frames;
}

struct leak_rows {
	const struct resource *items;
	json_t *stacks;
};

json_t *resource_json(const struct resource *resource)
{
	const struct resource_class *class = &resource_classes[resource->kind];
	json_t *row = json_pack("{so ss? ss?}", "pid", number_if(!resource->hidden, resource->pid),
				"comm", resource->comm, "exe", resource->exe);

	if (resource->script)
		json_put(row, "script", json_string(resource->script));
	if (class->number_key)
		json_put(row, class->number_key,
			 number_if(!resource->hidden || resource->kind != RESOURCE_THREAD,
				   resource->number));
	if (class->type_key)
		json_put(row, class->type_key, json_pack("s?", resource->type));
	if (class->fields & HAS_CLOEXEC)
		json_put(row, "cloexec", json_boolean(resource->cloexec));
	if (class->fields & HAS_PARENT_EXE)
		json_put(row, "parent_exe", json_pack("s?", resource->parent_exe));
	if (class->fields & HAS_PATH)
		json_put(row, "path", json_pack("s?", resource->path));
	json_put(row, "age_ns", number_if(resource->age_ns, resource->age_ns));
	if (resource->in_go)
		json_put(row, "runtime", json_string("go"));
	return row;
}

static json_t *leak_row(const void *context, size_t index)
{
	const struct leak_rows *rows = context;
	json_t *row = resource_json(&rows->items[index]);

	json_put(row, "stack", kept_stack_json(rows->stacks, rows->items[index].stack));
	return row;
}

static json_t *lists_json(const struct leaks *leaks, struct listing listing)
{
	json_t *json = json_object(), *gauges = leaks->checks_gauges ? json_array() : json_null();
	json_auto_t *omitted = json_object();

	for_each_kind(kind) {
		struct leak_rows rows = { leaks->lists[kind].items, listing.stacks };
		size_t count = MIN(leaks->lists[kind].count, listing.most);
		const char *key = resource_classes[kind].plural;

		json_put(json, key,
			 leaks->kinds & 1U << kind ? lazy_list(count, leak_row, &rows, sizeof(rows))
						   : json_null());
		if (leaks->found[kind] > count)
			json_put(omitted, key, number_if(true, leaks->found[kind] - count));
	}
	vec_foreach(gauge, &leaks->gauges)
		json_array_append_new(gauges, json_pack("{ss sI sI sI ss*}", "name", gauge->name,
							"baseline", gauge->baseline, "value",
							gauge->value, "tolerance", gauge->tolerance,
							"known_in", gauge->known_in));
	json_put(json, "gauges", gauges);
	if (json_object_size(omitted))
		json_object_set(json, "omitted", omitted);
	return json;
}

json_t *leaks_json(const struct leaks *leaks, struct listing listing)
{
	if (!leaks)
		return json_null();

	json_t *json = lists_json(leaks, listing);
	json_auto_t *outgrown = json_array();

	json_put(json, "excused", number_if(true, leaks->excused));
	if (leaks->warn && leaks_count(leaks))
		json_put(json, "warned", json_true());
	if (leaks_known(leaks))
		json_put(json, "known", lists_json(leaks->known, listing));
	vec_foreach(line, &leaks->outgrown)
		json_array_append_new(outgrown, json_string(*line));
	if (leaks->outgrown.count)
		json_object_set(json, "outgrown", outgrown);
	return json;
}

json_t *known_json(const struct known *known)
{
	json_t *unseen = json_array();

	vec_foreach(entry, &known->entries) {
		auto_free char *line = entry->seen ? nullptr : known_line(entry->key, entry->count);

		if (line)
			json_array_append_new(unseen, json_string(line));
	}
	return json_pack("{ss sI so}", "file", known->name, "entries",
			 (json_int_t)known->entries.count, "unseen", unseen);
}

#include "judge/json.h"

#include "base/text.h"
#include "symbols/stack.h"

static json_t *number_if(bool known, uint64_t number)
{
	return known ? json_integer((json_int_t)number) : json_null();
}

json_t *stack_json(const struct stack *stack)
{
	json_t *frames = json_array();

	if (stack)
		vec_foreach(frame, &stack->frames)
			json_array_append_new(frames,
					      json_pack("{ss? ss? so ss? so}", "function",
							frame->function, "file", frame->file,
							"line", number_if(frame->line, frame->line),
							"module", frame->module, "offset",
							number_if(frame->mapped, frame->offset)));
	return frames;
}

json_t *resource_json(const struct resource *resource)
{
	const struct resource_class *class = &resource_classes[resource->kind];
	json_t *item = json_pack("{so ss? ss?}", "pid", number_if(!resource->hidden, resource->pid),
				 "comm", resource->comm, "exe", resource->exe);

	if (class->number_key)
		json_object_set_new(
			item, class->number_key,
			number_if(!resource->hidden || resource->kind != RESOURCE_THREAD,
				  resource->number));
	if (class->type_key)
		json_object_set_new(item, class->type_key, json_text(resource->type));
	if (class->fields & HAS_CLOEXEC)
		json_object_set_new(item, "cloexec", json_boolean(resource->cloexec));
	if (class->fields & HAS_PARENT_EXE)
		json_object_set_new(item, "parent_exe", json_text(resource->parent_exe));
	if (class->fields & HAS_PATH)
		json_object_set_new(item, "path", json_text(resource->path));
	json_object_set_new(item, "age_ns", number_if(resource->age_ns, resource->age_ns));
	if (resource->in_go)
		json_object_set_new(item, "runtime", json_string("go"));
	json_object_set_new(item, "stack", stack_json(resource->stack));
	return item;
}

json_t *leaks_json(const struct leaks *leaks)
{
	if (!leaks)
		return json_null();

	json_t *object = json_object(), *gauges = leaks->checks_gauges ? json_array() : json_null();

	for_each_kind(kind) {
		json_t *list = leaks->kinds & 1U << kind ? json_array() : json_null();

		vec_foreach(resource, &leaks->lists[kind])
			json_array_append_new(list, resource_json(resource));
		json_object_set_new(object, resource_classes[kind].plural, list);
	}
	vec_foreach(gauge, &leaks->gauges)
		json_array_append_new(gauges, json_pack("{ss sI sI sI}", "name", gauge->name,
							"baseline", (json_int_t)gauge->baseline,
							"value", (json_int_t)gauge->value,
							"tolerance", (json_int_t)gauge->tolerance));
	json_object_set_new(object, "gauges", gauges);
	json_object_set_new(object, "excused", json_integer((json_int_t)leaks->excused));
	return object;
}

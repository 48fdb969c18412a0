#include <math.h>

#include "report/json.h"

static json_t *line_json(const struct heap_line *line)
{
	static const char *const kinds[] = {
		[LINE_BLOCKS] = "blocks",
		[LINE_MAPPINGS] = "mappings",
		[LINE_BUFFER] = "buffer",
	};

	return json_pack("{ss sI sI sI sI so}", "kind", kinds[line->kind], "bytes_per_iteration",
			 llround(heap_line_pace(line)), "bytes", line->kept.bytes, "blocks",
			 line->kept.blocks, "iterations", line->iterations, "stack",
			 stack_json(line->stack));
}

json_t *heap_json(const struct heap_result *heap)
{
	if (!heap->was_due)
		return json_null();

	json_t *lines = json_array();

	vec_foreach(line, &heap->lines.list)
		json_array_append_new(lines, line_json(line));
	return json_pack("{sI sI so so}", "iterations", heap->iterations, "wall_ns", heap->wall_ns,
			 "lines", lines, "note", json_text(heap->note));
}

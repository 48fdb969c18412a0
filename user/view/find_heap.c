/* The lines that a soak's second pass holds responsible for the growth of memory. */
#include <math.h>

#include "view/fields.h"
#include "view/figures.h"
#include "view/findings.h"
#include "view/frames.h"

/* A brief view stops at the lines that make up this much of what all keep. */
#define BRIEF_SHARE 0.9

static double pace_of(const json_t *line)
{
	return number(line, "bytes") / fmax(1, number(line, "iterations"));
}

/* The first frame is the allocator's own. */
static char *phrase_place(const json_t *stack)
{
	const json_t *frame = nullptr;

	for (size_t i = 1; !frame && i < json_array_size(stack); i++)
		if (frame_is_users(json_array_get(stack, i)))
			frame = json_array_get(stack, i);
	frame = frame ?: json_array_get(stack, 1);
	return frame ? phrase_frame(frame) : format_string("an unknown place");
}

static char *phrase_kept(const json_t *line)
{
	struct quantity bytes = say_size(number(line, "bytes"));
	struct quantity iterations = say_many(number(line, "iterations"), "iteration");
	bool mapped = text_is(line, "kind", "mappings");

	if (text_is(line, "kind", "buffer"))
		return format_string("a buffer that keeps growing: %s in %s", bytes.text,
				     iterations.text);
	return format_string("%s of %s %s: %s in %s", mapped ? "anonymous mappings" : "blocks",
			     say_size(number(line, "bytes") / fmax(1, number(line, "blocks"))).text,
			     mapped ? "that were not unmapped" : "that were not freed",
			     say_count(number(line, "blocks")).text, iterations.text);
}

static void tell_line(struct findings *findings, const char *name, const json_t *line)
{
	auto_free char *place = phrase_place(field(line, "stack"));
	struct finding *finding =
		findings_add(findings, TOPIC_LEAK,
			     format_string("In scenario %s, %s an iteration stay allocated by %s",
					   name, say_pace(pace_of(line), true).text, place));

	finding->stack = field(line, "stack");
	finding_add_detail(finding, phrase_kept(line));
}

void find_heap(struct findings *findings, const json_t *scenario)
{
	const json_t *heap = field(scenario, "heap"), *lines = field(heap, "lines"), *line;
	const char *name = text_or(scenario, "name", "?"), *note = text_or(heap, "note", nullptr);
	double all = 0, told = 0;
	size_t i;

	json_array_foreach(lines, i, line)
		all += pace_of(line);
	json_array_foreach(lines, i, line) {
		if (i >= findings->most ||
		    (findings->most <= FINDINGS_BRIEF && told > BRIEF_SHARE * all))
			break;
		tell_line(findings, name, line);
		told += pace_of(line);
	}
	if (!findings->list.count)
		return;

	struct finding *last = &findings->list.items[findings->list.count - 1];

	if (i < json_array_size(lines))
		finding_add_detail(
			last,
			format_string(
				"the JSON report has %s, with %s an iteration",
				say_many((double)(json_array_size(lines) - i), "smaller line").text,
				say_pace(all - told, true).text));
	if (note)
		finding_add_detail(last,
				   format_string("%s%s", i ? "" : "no line is named: ", note));
}

#include "view/known.h"

#include "base/text.h"
#include "judge/known.h"
#include "symbols/stack.h"
#include "view/fields.h"
#include "view/figures.h"
#include "view/frames.h"

static char *copy_of(const char *text)
{
	return text ? text_clean(text, strlen(text)) : nullptr;
}

static struct stack *stack_from(const json_t *frames)
{
	struct stack *stack = stack_new(0);
	const json_t *json;
	size_t i;

	json_array_foreach(frames, i, json) {
		struct frame frame = frame_from(json);

		frame.function = copy_of(frame.function);
		frame.file = copy_of(frame.file);
		frame.module = copy_of(frame.module);
		*vec_push(&stack->frames) = frame;
	}
	stack->named = true;
	return stack;
}

static void raise_count(json_t *counts, const char *key, size_t count)
{
	size_t before = (size_t)json_integer_value(field(counts, key));

	if (count > before)
		json_object_set_new_nocheck(counts, key, json_integer((json_int_t)count));
}

static void add_rows(struct leak_groups *groups, enum resource_kind kind, const json_t *rows)
{
	size_t i;

	list_foreach(rows, i, row) {
		struct resource leak = {
			.kind = kind,
			.type = text_or(row, resource_classes[kind].type_key ?: "", nullptr),
			.comm = text_or(row, "comm", nullptr),
			.script = text_or(row, "script", nullptr),
			.exe = text_or(row, "exe", nullptr),
			.parent_exe = text_or(row, "parent_exe", nullptr),
			.path = text_or(row, "path", nullptr),
			.stack = stack_from(field(row, "stack")),
		};
		struct string_pool strings = {};

		resource_intern(&leak, &strings);
		leak_groups_add(groups, &leak);
		stack_put(leak.stack);
		string_pool_free(&strings);
	}
}

static void add_gauges(json_t *counts, const json_t *gauges, const char *span)
{
	size_t i;

	list_foreach(gauges, i, gauge) {
		auto_free char *name = copy_of(text_or(gauge, "name", ""));
		auto_free char *place = copy_of(text_or(gauge, "known_in", span));
		auto_free char *key = gauge_key(place, name);

		raise_count(counts, key, ANY_COUNT);
	}
}

/*
 * The leaks that an earlier file passed count too. So do those of all processes together, since
 * the next run may share the work among them in another way.
 */
static bool add_check(json_t *counts, const json_t *leaks, const char *span)
{
	const json_t *known = field(leaks, "known");

	for_each_kind(kind) {
		struct leak_groups groups = {};

		add_rows(&groups, kind, field(leaks, resource_classes[kind].plural));
		add_rows(&groups, kind, field(known, resource_classes[kind].plural));
		vec_foreach(group, &groups.list)
			raise_count(counts, group->key, group->count);
		leak_groups_free(&groups);
	}
	add_gauges(counts, field(leaks, "gauges"), span);
	add_gauges(counts, field(known, "gauges"), span);
	return !field(leaks, "omitted") && !field(known, "omitted");
}

bool known_collect(json_t *counts, const json_t *report)
{
	const json_t *omitted = field(report, "spans_omitted");
	bool whole = add_check(counts, field(report, "leaks"), nullptr);
	size_t i;

	list_foreach(field(report, "spans"), i, span)
		whole &= add_check(counts, field(span, "leaks"), text_or(span, "name", ""));
	return whole && !number(omitted, "failed") &&
	       !(number(omitted, "ok") && json_array_size(field(report, "known")));
}

static int by_text(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void view_known_file(FILE *out, const json_t *counts)
{
	VEC(const char *) keys = {};
	const json_t *count;
	const char *key;

	fputs("# Leaks that `bursar run --known` passes. Remove a line when its leak is mended.\n"
	      "# COUNT PROGRAM | KIND | ORIGIN | CALLER; with no origin, COUNT PROGRAM | KIND "
	      "NAME\n",
	      out);
	json_object_foreach((json_t *)counts, key, count)
		*vec_push(&keys) = key;
	vec_sort(&keys, by_text);
	vec_foreach(sorted, &keys) {
		auto_free char *line =
			known_line(*sorted, (size_t)json_integer_value(field(counts, *sorted)));

		fprintf(out, "%s\n", line);
	}
	vec_free(&keys);
}

static void tell_unseen(struct findings *findings, const json_t *file)
{
	const json_t *unseen = field(file, "unseen");
	size_t count = json_array_size(unseen);

	if (!count)
		return;

	struct finding *finding = findings_add(
		findings, TOPIC_NOTE,
		format_string("%zu known %s did not occur. If all tests ran, remove %s from %s:",
			      count, count == 1 ? "leak" : "leaks", count == 1 ? "it" : "them",
			      text_or(file, "file", "the file")));

	for (size_t i = 0; i < count && i < findings->most; i++)
		finding_add_detail(
			finding,
			format_string("%s", json_string_value(json_array_get(unseen, i)) ?: "?"));
	if (count > findings->most)
		finding_add_detail(
			finding, format_string("and %zu more; 'bursar known' writes the file anew",
					       count - findings->most));
}

void view_unseen(FILE *out, const json_t *file)
{
	auto_findings struct findings findings = { .most = FINDINGS_BRIEF };

	tell_unseen(&findings, file);
	vec_foreach(finding, &findings.list)
		finding_put(out, finding, 0);
}

bool report_has_leak_check(const json_t *report)
{
	return json_is_object(field(report, "leaks")) || list_size(field(report, "spans"));
}

bool report_stopped_short(const json_t *report)
{
	return !text_is(report, "verdict", "ok") && !text_is(report, "verdict", "leak") &&
	       !is_only_recorded(report);
}

void find_unseen(struct findings *findings, const json_t *report)
{
	const json_t *file;
	size_t i;

	if (!report_has_leak_check(report) || report_stopped_short(report))
		return;
	json_array_foreach(field(report, "known"), i, file)
		if (i < findings->most)
			tell_unseen(findings, file);
}

void put_known_total(FILE *out, const json_t *report)
{
	const json_t *files = field(report, "known"), *file;
	double entries = 0, unseen = 0;
	size_t i;

	json_array_foreach(files, i, file) {
		entries += number(file, "entries");
		unseen += (double)json_array_size(field(file, "unseen"));
	}
	if (!json_array_size(files))
		return;
	if (!report_has_leak_check(report))
		fputs("nothing was checked for leaks; add --leaks", out);
	else
		fprintf(out, "%s of %s listed occurred", say_count(entries - unseen).text,
			say_count(entries).text);
}

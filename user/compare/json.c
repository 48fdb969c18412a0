/* A comparison as JSON, from which the other views are made. */
#include <math.h>

#include "base/error.h"
#include "base/text.h"
#include "compare/comparison.h"
#include "compare/statistics.h"
#include "view/fields.h"
#include "view/figures.h"

/* A pace that is nearer to 1 than this is not worth a sentence. */
constexpr double NOTABLE_PACE = 0.1;

[[gnu::format(printf, 2, 3)]] static void add_note(json_t *notes, const char *format, ...)
{
	va_list args;

	va_start(args, format);

	auto_free char *sentence = format_list(format, args);

	va_end(args);
	json_array_append_new(notes, json_text(sentence));
}

static json_t *subject_json(const struct subject *subject)
{
	return json_pack("{ss ss ss*}", "kind", subject_kind_name(subject->kind), "name",
			 subject->name, "job", subject->job);
}

static json_t *amount_json(double amount)
{
	return json_integer((json_int_t)fmin(round(amount), 0x1p62));
}

static json_t *increase_json(const struct runs *runs, const struct increase *increase)
{
	const struct noise *noise = &increase->noise;
	json_t *json = subject_json(increase->subject);

	json_object_update_new(
		json, json_pack("{ss so so so so so sI}", "measure", increase->measure->name, "new",
				amount_json(noise->latest), "base", amount_json(noise->middle),
				"base_low", amount_json(noise->low), "base_high",
				amount_json(noise->high), "limit", amount_json(noise->limit),
				"base_runs", (json_int_t)noise->runs));
	if (noise->moved)
		json_object_set_new(json, "moved_from",
				    json_string(runs->subjects.items[noise->moved_from].name));
	return json;
}

static char *why_not_compared(const struct subject *subject, const struct outcome *outcome)
{
	const char *base = subject->unusable[SIDE_BASE];

	if (outcome->has_new && outcome->base_runs >= BASE_RUNS_LEAST)
		return format_string("the reports lack its figures");
	if (!outcome->has_new)
		return format_string("it %s in the new run", subject->unusable[SIDE_NEW]);
	if (base)
		return format_string("it %s in the base runs", base);
	if (subject->kind != SUBJECT_TEST && outcome->command_exit > 0)
		return format_string("fewer than %zu base runs ended with status %.0f too",
				     BASE_RUNS_LEAST, outcome->command_exit);
	return format_string("it is in fewer than %zu %sbase runs", BASE_RUNS_LEAST,
			     subject->kind == SUBJECT_TEST ? "" : "passing ");
}

static void list_subjects(json_t *json, const struct comparison *comparison)
{
	static const char *const lists[] = {
		[STANDING_COMPARED] = "no_heavier", "new", "missing", "not_compared"
	};
	const struct outcome *outcome = comparison->outcomes;

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		json_object_set_new(json, lists[(i + 1) % ARRAY_SIZE(lists)], json_array());
	for (size_t i = 0; i < comparison->runs->subjects.count; i++, outcome++) {
		const struct subject *subject = &comparison->runs->subjects.items[i];
		json_auto_t *row = subject_json(subject);

		if (outcome->standing == STANDING_NOT_COMPARED) {
			auto_free char *reason = why_not_compared(subject, outcome);

			json_object_set_new(row, "reason", json_string(reason));
		}
		if (!outcome->heavier && !subject_never_ran(subject))
			json_array_append(field(json, lists[outcome->standing]), row);
	}
}

/* The median over the new runs; 0 if that of any is unknown. */
static double new_pace(const struct runs *runs)
{
	auto_free double *paces = must(calloc(runs->list.count + 1, sizeof(*paces)));
	size_t count = 0;

	vec_foreach(run, &runs->list)
		if (run->side == SIDE_NEW && run->pace > 0)
			paces[count++] = run->pace;
	return count && count == runs->count[SIDE_NEW] ? median(paces, count) : 0;
}

static void note_pace(json_t *notes, double pace)
{
	if (pace == 0)
		add_note(notes, "There are too few tests or commands to tell a slower runner from "
				"slower code, so CPU time is compared as it was measured.");
	else if (fabs(pace - 1) >= NOTABLE_PACE)
		add_note(notes,
			 "The new run took %.2f times the CPU time throughout. That is put down to "
			 "its runner, and its figures are divided by it; if the runners are alike, "
			 "use --same-runner.",
			 pace);
}

/* One sentence for all the measures that the same number of subjects lack. */
static void note_lacks(json_t *notes, const struct comparison *comparison, enum subject_kind kind,
		       enum side side)
{
	auto lacking = comparison->lacking[kind];
	unsigned told = 0;

	for (size_t first = 0; first < MEASURE_COUNT; first++) {
		auto_free char *labels = nullptr;

		if (!lacking[first][side] || told >> first & 1)
			continue;
		for (size_t i = first; i < MEASURE_COUNT; i++) {
			if (lacking[i][side] != lacking[first][side])
				continue;

			auto_free char *before = labels;

			labels = format_string("%s%s%s", before ?: "", before ? ", " : "",
					       measures[i].name);
			told |= 1U << i;
		}
		add_note(notes, "For %s the %s these measures, which were not compared: %s.",
			 say_many((double)lacking[first][side], subject_kind_name(kind)).text,
			 side == SIDE_NEW ? "new run lacks" : "base runs lack", labels);
	}
}

static json_t *notes_json(const struct comparison *comparison, double pace, bool judged)
{
	const struct runs *runs = comparison->runs;
	json_t *notes = json_array();
	size_t never_ran = 0;

	if (judged && !comparison->setup.same_runner)
		note_pace(notes, pace);
	if (comparison->has_additions)
		add_note(notes, "What new tests use was taken off the totals and commands.");
	for (enum subject_kind kind = 0; kind < SUBJECT_KINDS; kind++)
		for (enum side side = 0; side < SIDES; side++)
			note_lacks(notes, comparison, kind, side);
	vec_foreach(subject, &runs->subjects)
		never_ran += subject_never_ran(subject);
	if (never_ran)
		add_note(notes, "Every run skipped %s.", say_many((double)never_ran, "test").text);
	if (runs->omitted_spans)
		add_note(notes, "The reports had no room for %s.",
			 say_many((double)runs->omitted_spans, "span").text);
	if (runs->skipped)
		add_note(notes, "Skipped %s with no job's figures.",
			 say_many((double)runs->skipped, "JSON file").text);
	return notes;
}

/* clang-format off */
json_t *comparison_json(const struct comparison *comparison)
{
	const struct runs *runs = comparison->runs;
	const size_t *compared = comparison->compared;
	int status = comparison_status(comparison);
	double pace = new_pace(runs);
	json_t *json = must(json_pack("{si ss ss so sI sI s{sI sI sI} so? so s[] s[]}",
		"schema", REPORT_SCHEMA, "kind", "comparison",
		"result", status < 0 ? "too_little_data" : status ? "heavier" : "ok",
		"reason", json_text(status < 0 ? failure() : nullptr),
		"base_runs", (json_int_t)runs->count[SIDE_BASE],
		"new_runs", (json_int_t)runs->count[SIDE_NEW],
		"compared", "tests", (json_int_t)compared[SUBJECT_TEST],
			"commands", (json_int_t)compared[SUBJECT_COMMAND],
			"totals", (json_int_t)compared[SUBJECT_TOTAL],
		"pace", pace > 0 ? json_real(pace) : nullptr,
		"notes", notes_json(comparison, pace, status >= 0),
		"heavier", "also_higher"));

	vec_foreach(increase, &comparison->increases)
		json_array_append_new(field(json, increase->fails ? "heavier" : "also_higher"),
				      increase_json(runs, increase));
	list_subjects(json, comparison);
	return json;
}
/* clang-format on */

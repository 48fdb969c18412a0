#include "compare/runs.h"

#include <math.h>

#include "view/fields.h"

enum {
	NAME = MEASURE_COUNT,
	VERDICT,
	SKIPPED,
	OVERLAPPED,
	RECLAIM_CPU,
	SPAN_COLUMNS
};

static_assert(SPAN_COLUMNS <= COLUMNS_MAX);

static const char was_skipped[] = "was skipped";

struct columns runs_span_columns(void)
{
	struct columns columns = {
		.paths = { [NAME] = "name", "verdict", "skipped", "overlapped", "reclaim_cpu_ns" },
		.count = SPAN_COLUMNS,
	};

	for (size_t i = 0; i < MEASURE_COUNT; i++)
		columns.paths[i] = measures[i].paths[SUBJECT_TEST];
	return columns;
}

bool report_is_cut_short(const json_t *report)
{
	return has_number(report, "interrupted") || number(report, "command_exit") > 128 ||
	       (text_is(report, "verdict", "over_budget") && !is_only_recorded(report));
}

static struct subject *subject_for(struct runs *runs, enum subject_kind kind, const char *job,
				   const char *name)
{
	auto_free char *key = format_string("%d%s\n%s", kind, job ?: "", name);
	const json_t *place = field(runs->index, key);

	if (place)
		return &runs->subjects.items[json_integer_value(place)];
	json_object_set_new_nocheck(runs->index, key,
				    json_integer((json_int_t)runs->subjects.count));

	struct subject *subject = vec_push(&runs->subjects);

	*subject = (struct subject){ kind, string_pool_add(&runs->names, name),
				     .job = string_pool_add(&runs->names, job) };
	return subject;
}

static void add_instance(struct runs *runs, struct subject *subject, const char *unusable,
			 const double values[MEASURE_COUNT])
{
	size_t run = runs->list.count - 1, count = subject->figures.count;
	enum side side = runs->list.items[run].side;

	subject->seen[side] = true;
	subject->unusable[side] = unusable ?: subject->unusable[side];
	if (unusable && side == SIDE_BASE)
		return;

	struct run_figures *figures = unusable ? vec_push(&subject->set_aside)
				      : count && subject->figures.items[count - 1].run == run
					      ? &subject->figures.items[count - 1]
					      : vec_push(&subject->figures);

	figures->run = run;
	figures->instances++;
	for (size_t i = 0; i < MEASURE_COUNT; i++)
		figures->values[i] += (values[i] - figures->values[i]) / (double)figures->instances;
}

/* As under --cpu: reclaim is the price of a runner's shortage of memory, not of the work. */
static void discount_reclaim(double values[MEASURE_COUNT], double reclaim_cpu_ns)
{
	if (reclaim_cpu_ns > 0 && values[MEASURE_CPU] > 0)
		values[MEASURE_CPU] = fmax(values[MEASURE_CPU] - reclaim_cpu_ns, 0);
}

/* A command's time in reclaim has sleep in it too, so it gets its share of the job's CPU time. */
static double reclaim_cpu_of(const json_t *object, const json_t *report)
{
	double share =
		number_at(object, "counters.reclaim_ns") / number_at(report, "counters.reclaim_ns");

	return share * number(report, "reclaim_cpu_ns");
}

static void add_object(struct runs *runs, struct subject *subject, const json_t *object,
		       const json_t *report)
{
	double values[MEASURE_COUNT];

	for (size_t i = 0; i < MEASURE_COUNT; i++) {
		const char *path = measures[i].paths[subject->kind];

		values[i] = path ? number_at(object, path) : NAN;
	}
	discount_reclaim(values, reclaim_cpu_of(object, report));
	add_instance(runs, subject,
		     runs->list.items[runs->list.count - 1].cut_short ? "was cut short" : nullptr,
		     values);
}

static const char *why_unusable(const struct cell *span)
{
	const char *verdict = span[VERDICT].text ?: "";

	if (span[SKIPPED].number == 1)
		return was_skipped;
	if (span[OVERLAPPED].number == 1)
		return "overlapped other tests";
	return strcmp(verdict, "ok") != 0 && strcmp(verdict, "leak") != 0 ? "did not pass"
									  : nullptr;
}

static void add_span(struct runs *runs, const struct cell *span)
{
	double values[MEASURE_COUNT];

	/* To give memory back is no lighter than to keep none. */
	for (size_t i = 0; i < MEASURE_COUNT; i++)
		values[i] = isnan(span[i].number) ? NAN : fmin(fmax(span[i].number, 0), 0x1p62);
	discount_reclaim(values, span[RECLAIM_CPU].number);
	add_instance(runs, subject_for(runs, SUBJECT_TEST, nullptr, span[NAME].text ?: "?"),
		     why_unusable(span), values);
}

void runs_add(struct runs *runs, enum side side, const json_t *report, const struct columns *spans)
{
	const char *job = text_or(report, "name", "?");
	const json_t *command, *omitted = field(report, "spans_omitted");
	size_t i;

	if (!report || (!has_number(report, "cpu_ns") && !spans->cells.count)) {
		runs->skipped++;
		return;
	}
	runs->index = runs->index ?: json_object();
	runs->count[side]++;
	runs->omitted_spans +=
		(size_t)fmin(number(omitted, "ok") + number(omitted, "failed"), 1e12);
	*vec_push(&runs->list) = (struct run){
		.side = side,
		.command_exit = fmax(number_at(report, "command_exit"), -1),
		.cut_short = report_is_cut_short(report),
	};
	add_object(runs, subject_for(runs, SUBJECT_TOTAL, nullptr, job), report, report);
	json_array_foreach(field(report, "commands"), i, command)
		if (text_or(command, "comm", nullptr))
			add_object(runs,
				   subject_for(runs, SUBJECT_COMMAND, job,
					       text_or(command, "comm", "")),
				   command, report);
	for (i = 0; i < spans->cells.count; i += spans->count)
		add_span(runs, &spans->cells.items[i]);
}

bool subject_never_ran(const struct subject *subject)
{
	return !subject->figures.count && subject->unusable[SIDE_BASE] == was_skipped &&
	       subject->unusable[SIDE_NEW] == was_skipped;
}

void runs_free(struct runs *runs)
{
	vec_foreach(subject, &runs->subjects) {
		vec_free(&subject->figures);
		vec_free(&subject->set_aside);
	}
	vec_free(&runs->subjects);
	vec_free(&runs->list);
	json_decref(runs->index);
	string_pool_free(&runs->names);
}

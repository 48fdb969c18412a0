#include "view/census.h"

#include <math.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "view/escape.h"
#include "view/fields.h"
#include "view/figures.h"

json_t *census_new(double slowdown)
{
	return must(json_pack("{s:i, s:s, s:f, s:i, s:i, s:i, s:i, s:i, s:i, s:[], s:[]}", "schema",
			      REPORT_SCHEMA, "kind", "census", "slowdown", slowdown, "reports", 0,
			      "skipped", 0, "spans", 0, "exposed", 0, "handled", 0, "safe", 0,
			      "incomplete", "instances"));
}

void census_count(json_t *census, const char *key)
{
	json_t *count = field(census, key);

	json_integer_set(count, json_integer_value(count) + 1);
}

struct demand {
	double running_ns; /* stretches on a slower runner */
	double blocked_ns; /* sleep and I/O, which do not */
};

/*
 * Time spent waiting for a CPU is in neither part: it is the slowdown of the runner that made the
 * report. Threads that ran side by side stretch side by side, so the wall time during which any
 * ran counts, not the sum of their CPU time.
 */
static bool measure(const json_t *span, struct demand *demand)
{
	const json_t *split = field(span, "wall_split");
	double wall = number(span, "wall_ns");

	if (has_number(split, "running_ns") && has_number(split, "blocked_ns")) {
		demand->running_ns = number(split, "running_ns");
		demand->blocked_ns = number(split, "blocked_ns") + number(split, "io_ns");
		return true;
	}
	demand->running_ns = fmin(number(span, "cpu_ns"), wall);
	demand->blocked_ns = fmax(wall - demand->running_ns - number(span, "wait_ns"), 0);
	return has_number(span, "wall_ns") && has_number(span, "cpu_ns");
}

static json_t *json_ns(double ns)
{
	return json_integer((json_int_t)fmin(ns, 0x1p62));
}

/* Null when no slowdown is too much. Below 1, the window is too short on any runner. */
static json_t *survivable(const struct demand *demand, double window)
{
	double spare = window - demand->blocked_ns;

	if (spare < 0)
		return json_real(0);
	return demand->running_ns < 1 ? json_null() : json_real(spare / demand->running_ns);
}

static int add_instance(json_t *census, const json_t *span, const char *path)
{
	const char *name = text_or(span, "name", "?");
	double window = number(span, "window_ns");
	bool retries = json_is_true(field(span, "retries"));
	struct demand demand;

	if (!has_number(span, "window_ns") || !measure(span, &demand))
		return fail(EINVAL, "'%s': the window or the times of span '%s' are not numbers",
			    path, name);

	double predicted = demand.blocked_ns + number(census, "slowdown") * demand.running_ns;
	const char *status = predicted <= window ? "safe" : retries ? "handled" : "exposed";

	census_count(census, status);
	json_array_append_new(
		field(census, "instances"),
		must(json_pack("{s:o, s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:b, s:o, s:O?}", "name",
			       json_text(name), "status", status, "survives",
			       survivable(&demand, window), "window_ns", json_ns(window),
			       "predicted_ns", json_ns(predicted), "running_ns",
			       json_ns(demand.running_ns), "blocked_ns", json_ns(demand.blocked_ns),
			       "wall_ns", json_ns(number(span, "wall_ns")), "retries", retries,
			       "report", json_text(path), "id", field(span, "id"))));
	return 0;
}

int census_add(json_t *census, const json_t *report, const char *path)
{
	size_t i;

	census_count(census, "reports");
	if (text_is(report, "verdict", "incomplete") ||
	    number(field(report, "spans_omitted"), "windows") > 0)
		json_array_append_new(field(census, "incomplete"), json_text(path));
	list_foreach(field(report, "spans"), i, span) {
		const json_t *window = field(span, "window_ns");
		bool declared = json_is_number(window) ? json_number_value(window) != 0
						       : window && !json_is_null(window);
		int error = declared ? add_instance(census, span, path) : 0;

		if (error)
			return error;
		census_count(census, "spans");
	}
	return 0;
}

struct ranked {
	json_t *instance;
	int severity;
	double survives;
	size_t order;
};

static int most_fragile_first(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	if (a->severity != b->severity)
		return b->severity - a->severity;
	if (a->survives != b->survives)
		return a->survives < b->survives ? -1 : 1;
	return a->order < b->order ? -1 : 1;
}

void census_sort(json_t *census)
{
	json_t *instances = field(census, "instances"), *sorted = json_array(), *it;
	auto_free struct ranked *ranks =
		must(calloc(json_array_size(instances) + 1, sizeof(*ranks)));
	size_t count;

	json_array_foreach(instances, count, it)
		ranks[count] = (struct ranked){
			.instance = it,
			.severity = 2 * text_is(it, "status", "exposed") +
				    text_is(it, "status", "handled"),
			.survives = has_number(it, "survives") ? number(it, "survives") : INFINITY,
			.order = count,
		};
	qsort(ranks, count, sizeof(*ranks), most_fragile_first);
	for (size_t i = 0; i < count; i++)
		json_array_append(sorted, ranks[i].instance);
	json_object_set_new(census, "instances", sorted);
}

int census_status(const json_t *census)
{
	const json_t *incomplete = json_array_get(field(census, "incomplete"), 0);

	if (number(census, "reports") == 0)
		return fail(ENODATA, "no report was found; 'bursar run --json FILE' saves one");
	if (number(census, "spans") == 0)
		return fail(ENODATA, "the reports hold no spans, so there is nothing to judge");
	if (!json_array_size(field(census, "instances")))
		return fail(ENODATA, "no span declares a window, so there is nothing to judge; "
				     "'bursar span NAME --window DUR' declares one");
	if (incomplete)
		return fail(ENODATA, "'%s' is incomplete, so spans or their times may be missing",
			    json_string_value(incomplete));
	return number(census, "exposed") > 0 ? EXIT_CHECK_FAILED : 0;
}

/* Rounded down, so that the figure shown is one that the span does survive. */
static struct quantity say_survives(const json_t *instance)
{
	double factor = number(instance, "survives"), digits = factor < 100 ? 10 : 1;
	struct quantity figure = { "any" };

	if (!has_number(instance, "survives"))
		return figure;
	if (factor < 1)
		return (struct quantity){ "none" };
	snprintf(figure.text, sizeof(figure.text), "%.*fx", factor < 100,
		 floor(factor * digits) / digits);
	return figure;
}

void view_census(FILE *out, const json_t *census)
{
	static const char *const times[] = { "window_ns", "predicted_ns", "running_ns",
					     "blocked_ns" };
	const json_t *it;
	size_t i;

	json_array_foreach(field(census, "instances"), i, it) {
		if (!i)
			fputs("status   survives    window  predicted    running    blocked  "
			      "span\n",
			      out);
		fprintf(out, "%-8s %8s", text_or(it, "status", ""), say_survives(it).text);
		for (size_t column = 0; column < ARRAY_SIZE(times); column++)
			fprintf(out, " %*s", column ? 10 : 9,
				say_duration(number(it, times[column])).text);
		put_line(out, "  %s (%s)%s", text_or(it, "name", "?"), text_or(it, "report", "?"),
			 number(it, "wall_ns") > number(it, "window_ns") ? ", overran as recorded"
									 : "");
	}
	fprintf(out, "%sRead %s and %s, %zu with a window", i ? "\n" : "",
		say_many(number(census, "reports"), "report").text,
		say_many(number(census, "spans"), "span").text, i);
	if (number(census, "skipped") > 0)
		fprintf(out, "; skipped %s",
			say_many(number(census, "skipped"), "other JSON file").text);
	fputs(".\n", out);
	if (i)
		fprintf(out, "At a slowdown of %gx: %.0f exposed, %.0f handled, %.0f safe.\n",
			number(census, "slowdown"), number(census, "exposed"),
			number(census, "handled"), number(census, "safe"));
}

#include "view/timeline.h"

#include <math.h>

/* Only this many lanes are searched for room, which keeps the cost linear. */
#define LANES_REUSED 256

static struct quantity say_cpus(double cpus)
{
	struct quantity figure;

	snprintf(figure.text, sizeof(figure.text), "%.2f", cpus);
	return figure;
}

const struct series all_series[SERIES_COUNT] = {
	{ "cpu_ns", "CPUs in use", true, say_cpus },
	{ "wait_ns", "Threads waiting for a CPU", true, say_cpus },
	{ "fds", "Open fds", false, say_count },
	{ "threads", "Threads", false, say_count },
	{ "rss_bytes", "Resident memory", false, say_size },
};

/* A wait is booked when it ends: what all the threads could not fit in a step came before it. */
static void spread_back(struct steps *steps, double threads)
{
	double excess_ns = 0;

	for (size_t i = steps->list.count; i-- > 0;) {
		struct step *step = &steps->list.items[i];
		double length = step->end_ns - step->start_ns,
		       value = step->value + excess_ns / length;

		step->value = fmin(value, threads);
		excess_ns = (value - step->value) * length;
	}
}

struct steps steps_of(const json_t *report, const struct series *series)
{
	const json_t *timeline = field(report, "timeline"), *values = field(timeline, series->key);
	const json_t *time;
	struct steps steps = {};
	double start = 0, total = 0;
	size_t i;

	json_array_foreach(field(timeline, "t_ns"), i, time) {
		double end = as_number(time), value = as_number(json_array_get(values, i));

		if (!json_is_number(json_array_get(values, i)) || end < start + 1)
			continue;
		*vec_push(&steps.list) = (struct step){
			.start_ns = start,
			.end_ns = end,
			.value = series->is_total ? fmax(value - total, 0) / (end - start) : value,
		};
		start = end;
		total = fmax(total, value);
	}

	double threads = number(field(report, "threads"), "peak");

	if (threads > 0 && !strcmp(series->key, "wait_ns"))
		spread_back(&steps, threads);
	return steps;
}

static int outer_first(const void *left, const void *right)
{
	const struct placed_span *a = left, *b = right;

	if (a->start_ns != b->start_ns)
		return a->start_ns < b->start_ns ? -1 : 1;
	return (a->wall_ns < b->wall_ns) - (a->wall_ns > b->wall_ns);
}

struct placed_spans place_spans(const json_t *report)
{
	double busy_until[LANES_REUSED] = {};
	struct placed_spans spans = {};
	size_t i;

	list_foreach(field(report, "spans"), i, span)
		*vec_push(&spans.list) = (struct placed_span){ .index = i,
							       .failed = span_failed(span),
							       .start_ns = number(span, "start_ns"),
							       .wall_ns = number(span, "wall_ns") };
	if (spans.list.count)
		qsort(spans.list.items, spans.list.count, sizeof(struct placed_span), outer_first);
	vec_foreach(it, &spans.list) {
		while (it->lane < LANES_REUSED && busy_until[it->lane] > it->start_ns)
			it->lane++;
		if (it->lane < LANES_REUSED)
			busy_until[it->lane] = it->start_ns + it->wall_ns;
		else
			it->lane = spans.lanes;
		spans.lanes += it->lane == spans.lanes;
	}
	return spans;
}

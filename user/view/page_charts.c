/* The page's charts. SVG draws only shapes, stretched to any width; the words stay HTML. */
#include <math.h>

#include "view/causes.h"
#include "view/page.h"
#include "view/phrases.h"
#include "view/timeline.h"

#define CHART_WIDTH 1000
#define CHART_HEIGHT 100
#define TICKS 4
#define CAUSES_SHOWN 12
#define BUCKETS_SHOWN 64

void page_wall_split(FILE *out, const json_t *report)
{
	const json_t *split = field(report, "wall_split");
	double wall = number(report, "wall_ns");

	if (!json_is_object(split) || wall <= 0)
		return;
	fputs("<div class=split>", out);
	for (size_t i = 0; i < WALL_PARTS; i++)
		fprintf(out, "<i class=%s style='width:%.2f%%'></i>", wall_parts[i].key,
			100 * share(number(split, wall_parts[i].key), wall));
	fputs("</div><p class=legend>", out);
	for (size_t i = 0; i < WALL_PARTS; i++) {
		fprintf(out, "<span><i class=%s></i>", wall_parts[i].key);
		page_text(out, "<b>",
			  say_percent(share(number(split, wall_parts[i].key), wall)).text, "</b> ");
		fprintf(out, "%s</span>", wall_parts[i].label);
	}
	fputs("</p>\n", out);
}

/* Steps narrower than a pixel merge into the highest of them, which bounds the size. */
static void put_steps(FILE *out, const struct steps *steps, double length, double peak)
{
	double highest = 0, drawn = 0;

	fprintf(out, "<path d='M0 %d", CHART_HEIGHT);
	vec_foreach(step, &steps->list) {
		double x = round(CHART_WIDTH * share(step->end_ns, length));

		highest = fmax(highest, step->value);
		if (x > drawn) {
			fprintf(out, "V%.0fH%.0f", CHART_HEIGHT * (1 - 0.92 * share(highest, peak)),
				x);
			drawn = x;
			highest = 0;
		}
	}
	fprintf(out, "V%d'/>", CHART_HEIGHT);
}

static void put_series(FILE *out, const json_t *report, const struct series *series, double length)
{
	const json_t *budget = field(report, "budget");
	struct steps steps = steps_of(report, series);
	double peak = 0;

	if (!steps.list.count)
		return;
	vec_foreach(step, &steps.list)
		peak = fmax(peak, step->value);
	fprintf(out,
		"<div>%s<small>up to %s</small></div>"
		"<svg class=%s role=img aria-label='%s' viewBox='0 0 %d %d' "
		"preserveAspectRatio=none>",
		series->label, series->say(peak).text, series->key, series->label, CHART_WIDTH,
		CHART_HEIGHT);
	/* A tenth of a CPU should not look like a full chart. */
	put_steps(out, &steps, length, fmax(peak, 1));
	if (text_or(budget, "exceeded", nullptr) && has_number(budget, "at_ns"))
		fprintf(out, "<path class=breach d='M%.0f 0V%d'><title>over budget</title></path>",
			CHART_WIDTH * share(number(budget, "at_ns"), length), CHART_HEIGHT);
	fputs("</svg>\n", out);
	vec_free(&steps.list);
}

void page_timeline(FILE *out, const json_t *report)
{
	const json_t *times = field(field(report, "timeline"), "t_ns");
	double length = fmax(number(report, "wall_ns"),
			     as_number(json_array_get(times, json_array_size(times) - 1)));

	if (json_array_size(times) < 2 && !list_size(field(report, "spans")))
		return;
	fputs("<section><h2>Timeline</h2><div class=timeline>\n", out);
	page_span_lanes(out, report, length);
	for (size_t i = 0; i < SERIES_COUNT; i++)
		put_series(out, report, &all_series[i], length);
	fputs("<div></div><div class=axis><span>0</span>", out);
	for (int tick = 1; tick <= TICKS; tick++)
		fprintf(out, "<span>%s</span>", say_duration(length * tick / TICKS).text);
	fputs("</div></div></section>\n", out);
}

void page_causes(FILE *out, const json_t *report)
{
	auto_causes struct causes causes = causes_of(report);
	double steal = number(field(report, "starvation"), "steal_ns"), rest = 0;
	size_t shown = 0;

	if (!causes.list.count)
		return;
	fputs("<section><h2>Where the wait for a CPU went</h2><table>\n", out);
	for (; shown < causes.list.count && cause_is_told(&causes, shown, CAUSES_SHOWN); shown++) {
		const struct cause *cause = &causes.list.items[shown];
		double part = share(cause->ns, causes.ns);

		page_text(out, "<tr><td>", cause->name, "");
		if (cause->processes > 1)
			fprintf(out, " <small>&times;%zu</small>", cause->processes);
		fputs("</td><td class=bar>", out);
		page_bar(out, cause->own ? "running_ns" : "waiting_ns", 0, part);
		page_text(out, "</td><td class=n>", say_percent(part).text, "</td>");
		fprintf(out, "<td class=n>%s</td></tr>\n", say_duration(cause->ns).text);
	}
	fputs("</table>", out);
	for (size_t i = shown; i < causes.list.count; i++)
		rest += causes.list.items[i].ns;
	if (rest > 0)
		fprintf(out, "<p class=aside>And %s to %s.</p>", say_duration(rest).text,
			say_many((double)(causes.list.count - shown), "smaller cause").text);
	if (steal > 0)
		fprintf(out, "<p class=aside>Beside that, the hypervisor took %s.</p>",
			say_duration(steal).text);
	fputs("</section>\n", out);
}

void page_histogram(FILE *out, const json_t *report)
{
	const json_t *starvation = field(report, "starvation"), *bucket;
	const json_t *buckets = field(starvation, "histogram"), *first = nullptr, *last = nullptr;
	size_t i, from = 0, to = 0;
	double most = 0;

	json_array_foreach(buckets, i, bucket) {
		if (number(bucket, "count") <= 0 || i >= BUCKETS_SHOWN)
			continue;
		most = fmax(most, number(bucket, "count"));
		from = first ? from : i;
		first = first ? first : bucket;
		last = bucket;
		to = i;
	}
	if (!first)
		return;
	fputs("<section><h2>Waits, by length</h2><div class=histogram>", out);
	for (i = from; i <= to; i++) {
		double count = number(json_array_get(buckets, i), "count");

		fprintf(out, "<div title='%s under %s'><i style='height:%.1f%%'></i></div>",
			say_many(count, "wait").text,
			say_duration(number(json_array_get(buckets, i), "below_ns")).text,
			count > 0 ? fmax(100 * count / most, 2) : 0);
	}
	fprintf(out,
		"</div><div class=axis><span>under %s</span><span>under %s</span></div>"
		"<p class=aside>Tallest bar: %s. Longest wait: %s.</p></section>\n",
		say_duration(number(first, "below_ns")).text,
		say_duration(number(last, "below_ns")).text, say_many(most, "wait").text,
		say_duration(number(starvation, "worst_ns")).text);
}

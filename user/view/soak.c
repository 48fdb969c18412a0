/* What a soak found: its table, and its findings. */
#include <math.h>

#include "judge/tallies.h"
#include "view/escape.h"
#include "view/fields.h"
#include "view/figures.h"
#include "view/findings.h"
#include "view/views.h"

#define ROW "  %-19s %11s %11s %13s  %s"

static const json_t *scenarios_of(const json_t *report)
{
	return field(field(report, "soak"), "scenarios");
}

static bool is_bytes(const json_t *measure)
{
	return text_is(measure, "name", "rss") || text_is(measure, "name", "malloc");
}

static struct quantity say_amount(const json_t *measure, const char *key, const char *plus)
{
	double amount = json_number_value(field(measure, key));
	struct quantity figure;

	snprintf(figure.text, sizeof(figure.text), "%s%.30s",
		 amount < 0   ? "-"
		 : amount > 0 ? plus
			      : "",
		 (is_bytes(measure) ? say_size : say_count)(fmin(fabs(amount), 0x1p63)).text);
	return figure;
}

static struct quantity say_growth(const json_t *scenario, const json_t *measure)
{
	return say_pace(json_number_value(field(measure, "growth")) /
				fmax(1, number(scenario, "iterations")),
			is_bytes(measure));
}

void view_soak(FILE *out, const json_t *report)
{
	const json_t *scenario, *measure;
	size_t i, j;

	json_array_foreach(scenarios_of(report), i, scenario) {
		fputc('\n', out);
		put_line(out, "  Scenario %s: %s, %s after %s to warm up",
			 text_or(scenario, "name", "?"), text_or(scenario, "verdict", "?"),
			 say_many(number(scenario, "iterations"), "iteration").text,
			 say_count(number(scenario, "warmup")).text);
		json_array_foreach(field(scenario, "measures"), j, measure) {
			if (!j)
				put_line(out, "  " ROW, "", "baseline", "growth", "per iteration",
					 "trend");
			if (tally_named(text_or(measure, "name", "")) &&
			    text_is(measure, "trend", "flat"))
				continue;
			put_line(out, "  " ROW, text_or(measure, "name", "?"),
				 say_amount(measure, "baseline", "").text,
				 say_amount(measure, "growth", "+").text,
				 say_growth(scenario, measure).text,
				 text_or(measure, "trend", "undecided"));
		}
	}
}

static char *say_steady(const json_t *scenario, const json_t *measure)
{
	const char *name = text_or(measure, "name", "?");
	const struct tally_class *tally = tally_named(name);

	return format_string("In scenario %s, %s %s steadily: %s an iteration.%s%s",
			     text_or(scenario, "name", "?"), tally ? tally->noun : name,
			     tally ? "grow" : "grows", say_growth(scenario, measure).text,
			     tally ? " " : "", tally ? tally->remedy : "");
}

void find_soak(struct findings *findings, const json_t *report)
{
	const json_t *scenario, *measure;
	size_t i, j;

	json_array_foreach(scenarios_of(report), i, scenario) {
		const char *name = text_or(scenario, "name", "?");

		json_array_foreach(field(scenario, "measures"), j, measure)
			if (text_is(measure, "trend", "steady"))
				findings_add(findings, TOPIC_LEAK, say_steady(scenario, measure));
		find_heap(findings, scenario);
		if (text_or(scenario, "note", nullptr))
			findings_add(findings, TOPIC_UNMEASURED,
				     format_string("Scenario %s stopped: %s.", name,
						   text_or(scenario, "note", nullptr)));
	}
}

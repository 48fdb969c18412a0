#include "soak/scenario.h"

#include "base/text.h"

void scenario_free(struct scenario *scenario)
{
	vec_free(&scenario->measures);
	free(scenario->name);
	free(scenario->note);
}

void scenarios_free(struct scenarios *scenarios)
{
	vec_foreach(scenario, &scenarios->list)
		scenario_free(scenario);
	vec_free(&scenarios->list);
}

unsigned scenarios_findings(const struct scenarios *scenarios)
{
	unsigned findings = 0;

	vec_foreach(scenario, &scenarios->list)
		findings |= scenario->findings;
	return findings;
}

static json_t *measure_json(const struct scenario *scenario, const struct measure *measure)
{
	json_int_t baseline = measure->samples[0], final = measure->samples[scenario->taken - 1];
	json_t *samples = json_array();

	for (size_t i = 0; i < scenario->taken; i++)
		json_array_append_new(samples, json_integer(measure->samples[i]));
	return must(json_pack("{so sI sI sI sI ss? so}", "name", json_text(measure->gauge.name),
			      "baseline", baseline, "final", final, "growth", final - baseline,
			      "tolerance", (json_int_t)measure->gauge.tolerance, "trend",
			      scenario->note ? NULL : trend_name(measure->trend), "samples",
			      samples));
}

static json_t *scenario_json(const struct scenario *scenario)
{
	json_t *measures = json_array();

	vec_foreach(measure, &scenario->measures)
		json_array_append_new(measures, measure_json(scenario, measure));
	return must(json_pack(
		"{so ss sI sI sI so so}", "name", json_text(scenario->name), "verdict",
		verdict_name(judge_findings(scenario->findings, 0).verdict), "warmup",
		(json_int_t)scenario->warmup, "iterations", (json_int_t)scenario->iterations,
		"wall_ns", (json_int_t)scenario->wall_ns, "measures", measures, "note",
		json_text(scenario->note)));
}

json_t *scenarios_json(const struct scenario *scenarios, size_t count)
{
	json_t *list = json_array();

	for (size_t i = 0; i < count; i++)
		json_array_append_new(list, scenario_json(&scenarios[i]));
	return must(json_pack("{so}", "scenarios", list));
}

#include "report/scenario.h"

void scenario_free(struct scenario *scenario)
{
	vec_free(&scenario->measures);
	heap_lines_free(&scenario->heap.lines);
	free(scenario->heap.note);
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

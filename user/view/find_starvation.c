/* Whether waiting for a CPU mattered, and who is to blame for it. */
#include <math.h>

#include "judge/shortage.h"
#include "view/causes.h"
#include "view/fields.h"
#include "view/figures.h"
#include "view/findings.h"
#include "view/groups.h"
#include "view/phrases.h"

#define CAUSES_TOLD 3

static void add_cause(struct causes *causes, struct cause cause)
{
	causes->ns += cause.ns;
	if (cause.ns > 0)
		*vec_push(&causes->list) = cause;
	else
		free(cause.name);
}

static int largest_first(const void *left, const void *right)
{
	const struct cause *a = left, *b = right;

	return a->ns == b->ns ? strcmp(a->name, b->name) : a->ns > b->ns ? -1 : 1;
}

struct causes causes_of(const json_t *subject)
{
	static const char *const alike[] = { "comm", "cgroup", nullptr };
	const json_t *starvation = field(subject, "starvation");
	auto_groups struct groups groups = group_rows(field(starvation, "culprits"), alike, "ns");
	struct causes causes = {};

	vec_foreach(group, &groups.list)
		add_cause(&causes, (struct cause){ .name = phrase_culprit(group->rows.items[0]),
						   .ns = group->weight,
						   .processes = group->rows.count });
	add_cause(&causes, (struct cause){ .name = format_string("its own threads"),
					   .ns = number(starvation, "self_ns"),
					   .own = true });
	add_cause(&causes,
		  (struct cause){
			  .name = format_string("throttling by the CPU quota of %s",
						text_or(starvation, "throttled_by", "its cgroup")),
			  .ns = number(starvation, "throttled_ns") });
	add_cause(&causes, (struct cause){ .name = format_string("waking idle CPUs"),
					   .ns = number(starvation, "idle_ns") });
	add_cause(&causes, (struct cause){ .name = format_string("unnamed tasks"),
					   .ns = number(starvation, "other_ns") });
	if (causes.list.count)
		qsort(causes.list.items, causes.list.count, sizeof(struct cause), largest_first);
	causes.ns = fmax(causes.ns, number(subject, "wait_ns"));
	return causes;
}

bool cause_is_told(const struct causes *causes, size_t index, size_t most)
{
	return index < most && (!index || share(causes->list.items[index].ns, causes->ns) >= 0.005);
}

void causes_free(struct causes *causes)
{
	vec_foreach(cause, &causes->list)
		free(cause->name);
	vec_free(&causes->list);
}

static char *phrase_blame(const struct causes *causes)
{
	char *blame = must(strdup(""));

	for (size_t i = 0; i < causes->list.count && i < CAUSES_TOLD; i++) {
		const struct cause *cause = &causes->list.items[i];
		double part = share(cause->ns, causes->ns);

		if (i && part < 0.1)
			break;

		auto_free char *before = blame;

		blame = format_string(i ? "%s, %s to %s" : "%s; %s of that went to %s", before,
				      say_percent(part).text, cause->name);
	}
	return blame;
}

/*
 * The wall split counts a moment as running if any thread ran, so a parallel job can lose most of
 * its CPU and show no waiting there. Its threads' own sums tell that story.
 */
static char *diagnose(const json_t *subject)
{
	const json_t *split = field(subject, "wall_split");
	double wall = number(subject, "wall_ns"), cpu = number(subject, "cpu_ns");
	double running = number(split, "running_ns"), waiting = number(split, "waiting_ns");
	double wait = number(subject, "wait_ns");
	auto_causes struct causes causes = causes_of(subject);
	auto_free char *blame = phrase_blame(&causes);
	bool own = causes.list.count && causes.list.items[0].own;

	if (is_notable_loss(waiting, wall) && !own)
		return format_string("%s: of %s, %s ran and %s waited for a CPU%s.",
				     waiting > running ? "Starved, not slow" : "Short of CPU",
				     say_beside(wall, wall).text, say_beside(running, wall).text,
				     say_beside(waiting, wall).text, blame);
	if (is_notable_loss(wait, wall) && wait >= cpu / 2)
		return format_string("%s: its threads ran for %s and waited %s for a CPU%s.",
				     own ? "More threads than CPUs" : "Short of CPU",
				     say_beside(cpu, wait).text, say_beside(wait, wait).text,
				     blame);
	return nullptr;
}

void find_starvation(struct findings *findings, const json_t *subject)
{
	const json_t *starvation = field(subject, "starvation");
	double steal = number(starvation, "steal_ns"), worst = number(starvation, "worst_ns");
	char *diagnosis = diagnose(subject);

	if (diagnosis) {
		struct finding *finding = findings_add(findings, TOPIC_STARVATION, diagnosis);

		if (worst > 0)
			finding_add_detail(finding, format_string("the longest wait was %s",
								  say_duration(worst).text));
	}
	if (is_notable_loss(steal, number(subject, "wall_ns") / 2))
		findings_add(findings, TOPIC_STARVATION,
			     format_string("The hypervisor took %s from this machine's CPUs.",
					   say_duration(steal).text));
}
